package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"tally/cmd/tally/internal/remote"
)

type userCmd struct {
	Add    userAddCmd    `cmd:"" help:"Make a user for the keys with a prefix, and show its password once."`
	List   userListCmd   `cmd:"" help:"Show each user's keys and commands."`
	Remove userRemoveCmd `cmd:"" help:"Delete a user, and end its connections."`
	Rotate userRotateCmd `cmd:"" help:"Give a user a new password, and with --finish drop the old one."`
}

const userHelp = "\n\nThis is the admin's command.\n\n" + onlineExitHelp

// userFlags are what the subcommands of user share.
type userFlags struct {
	connectionFlags
	outputFlags
}

// withUsers does a subcommand's work on a node that serves, given the users that exist.
func (f *userFlags) withUsers(ctx context.Context, work func(*remote.Node, []remote.User) error) error {
	return f.run(ctx, func(cluster remote.Cluster) error {
		node, err := cluster.Connect(ctx)
		if err != nil {
			return err
		}
		defer node.Close()
		users, err := node.Users()
		if err != nil {
			return err
		}
		return work(node, users)
	})
}

func findUser(users []remote.User, name string) (user remote.User, found bool) {
	if at := slices.IndexFunc(users, func(u remote.User) bool { return u.Name == name }); at >= 0 {
		return users[at], true
	}
	return user, false
}

func errNoUser(name string) error {
	return fmt.Errorf("%w: no user is named %q", remote.ErrRefused, name)
}

// userOutcome is the JSON of a change to a user.
type userOutcome struct {
	Name     string `json:"name"`
	Password string `json:"password,omitempty"`
}

// newPassword gives a random password, and the rule that adds it by its hash. So it never leaves this process.
func newPassword() (password, rule string) {
	var random [32]byte
	_, _ = rand.Read(random[:]) // which never fails
	password = hex.EncodeToString(random[:])
	hash := sha256.Sum256([]byte(password))
	return password, "#" + hex.EncodeToString(hash[:])
}

func passwordText(password string) string {
	return "Its password is shown only this once:\n\n" + line("  %s", password) + "\n"
}

type userAddCmd struct {
	Name     string   `arg:"" help:"The new user's name."`
	Prefix   []string `required:"" sep:"none" env:"-" placeholder:"TEXT" help:"The start of its keys and ONCE IDs, such as acme: (can be repeated)."`
	ReadOnly bool     `env:"-" help:"It may only read them."`
	userFlags
}

func (userAddCmd) Help() string {
	return `The user may run every ordinary command on the keys, ONCE IDs, sealed prefixes and journals that start with the prefix, in any database. It may not run SCAN, KEYS, RANDOMKEY or DBSIZE, which ignore prefixes, nor INFO or anything that is the admin's. End a prefix with a separator: acme would cover acme2:calls too. For other rights, use ACL SETUSER.` + userHelp
}

// globCharacters makes a prefix plain text in a key pattern.
var globCharacters = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

func (c *userAddCmd) rules() ([]string, error) {
	access, commands := "~", "+@read +@write +@scripting"
	if c.ReadOnly {
		access, commands = "%R~", "+@read +eval_ro +evalsha_ro +script|load +script|exists"
	}
	rules := []string{"reset", "on"}
	for _, prefix := range c.Prefix {
		switch {
		case prefix == "":
			return nil, errors.New("--prefix is empty, which would grant every key")
		case strings.HasSuffix(prefix, "*"):
			return nil, errors.New("--prefix takes plain text: leave out the final *")
		case strings.ContainsFunc(prefix, unicode.IsSpace):
			return nil, errors.New("--prefix can't hold a space")
		}
		rules = append(rules, access+globCharacters.Replace(prefix)+"*")
	}
	// Sentinel clients need @pubsub, and some check a node with ROLE.
	const rest = " +@connection +@transaction +@pubsub -@dangerous -keys -scan -randomkey -dbsize +role +time +acl|whoami"
	return append(rules, strings.Fields(commands+rest)...), nil
}

func (c *userAddCmd) Run(ctx context.Context) error {
	rules, err := c.rules()
	if err != nil {
		return operatorError{statusUsage, err}
	}
	return c.withUsers(ctx, func(node *remote.Node, users []remote.User) error {
		if _, exists := findUser(users, c.Name); exists {
			return fmt.Errorf("%w: the user %q exists; 'tally user rotate' gives it a new password", remote.ErrRefused, c.Name)
		}
		password, rule := newPassword()
		if err := node.SetUser(c.Name, append(rules, rule)...); err != nil {
			return err
		}
		if anyone, _ := findUser(users, "default"); anyone.AnyPassword {
			fmt.Fprintln(os.Stderr, "tally: warning: a client that gives no password reaches every key; start the nodes with --password")
		}
		may := "read and write"
		if c.ReadOnly {
			may = "read"
		}
		return show(c.outputFlags, userOutcome{Name: c.Name, Password: password},
			line("Added %s, who may %s the keys that start with %s", c.Name, may, english.WordSeries(c.Prefix, "or"))+passwordText(password))
	})
}

type userListCmd struct{ userFlags }

func (userListCmd) Help() string {
	return `Keys and commands are shown as the rules of ACL SETUSER. A user with two passwords is in the middle of a rotation.` + userHelp
}

func (c *userListCmd) Run(ctx context.Context) error {
	return c.withUsers(ctx, func(_ *remote.Node, users []remote.User) error {
		rows := [][]string{{"NAME", "STATE", "PASSWORDS", "KEYS", "COMMANDS"}}
		for _, user := range users {
			state, passwords := "off", strconv.Itoa(user.Passwords)
			if user.Enabled {
				state = "on"
			}
			if user.AnyPassword {
				passwords = "not needed"
			} else if user.Name == "default" || user.Name == "admin" {
				passwords = "from flags"
			}
			rows = append(rows, []string{user.Name, state, passwords, strings.Join(user.Keys, " "), strings.Join(user.Commands, " ")})
		}
		return show(c.outputFlags, users, table(rows))
	})
}

type userRemoveCmd struct {
	Name string `arg:"" help:"The user's name."`
	userFlags
}

func (userRemoveCmd) Help() string {
	return `From the reply on, no node serves the user. Its keys stay.` + userHelp
}

func (c *userRemoveCmd) Run(ctx context.Context) error {
	return c.withUsers(ctx, func(node *remote.Node, _ []remote.User) error {
		existed, err := node.DeleteUser(c.Name)
		if err != nil {
			return err
		}
		if !existed {
			return errNoUser(c.Name)
		}
		return show(c.outputFlags, userOutcome{Name: c.Name}, line("Removed %s.", c.Name))
	})
}

type userRotateCmd struct {
	Name   string `arg:"" help:"The user's name."`
	Finish bool   `env:"-" help:"Drop every password but the newest."`
	userFlags
}

func (userRotateCmd) Help() string {
	return `First run it without --finish: the user gets a second password, and both work. Move its clients to the new one. Then run it with --finish. Connections that are already open stay open; to end them, remove the user and add it again.` + userHelp
}

func (c *userRotateCmd) Run(ctx context.Context) error {
	return c.withUsers(ctx, func(node *remote.Node, users []remote.User) error {
		user, exists := findUser(users, c.Name)
		switch {
		case !exists:
			return errNoUser(c.Name)
		case c.Finish:
			return c.finish(node, user)
		}
		password, rule := newPassword()
		if err := node.SetUser(c.Name, rule); err != nil {
			return err
		}
		return show(c.outputFlags, userOutcome{Name: c.Name, Password: password},
			line("%s has a new password beside its old one.", c.Name)+passwordText(password)+
				line("Once its clients use it, run: tally user rotate %s --finish", c.Name))
	})
}

func (c *userRotateCmd) finish(node *remote.Node, user remote.User) error {
	if len(user.Hashes) < 2 {
		return fmt.Errorf("%w: %s has no old password to drop; first run 'tally user rotate' without --finish", remote.ErrRefused, c.Name)
	}
	var rules []string
	for _, hash := range user.Hashes[:len(user.Hashes)-1] {
		rules = append(rules, "!"+hash)
	}
	if err := node.SetUser(c.Name, rules...); err != nil {
		return err
	}
	return show(c.outputFlags, userOutcome{Name: c.Name}, line("%s now has only its newest password.", c.Name))
}
