package resp

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"tally/fsm"
	"tally/internal/reply"
)

var aclCommands = &family{"acl", []subcommand{
	{"setuser", -3, (*conn).setUser, "Makes a user, or changes its rules."},
	{"deluser", -3, (*conn).changeUsers, "Deletes users, and ends their connections."},
	{"getuser", 3, (*conn).getUser, "Gives a user's rules."},
	{"list", 2, (*conn).listUsers, "Gives every user's rules."},
	{"users", 2, (*conn).listUsers, "Lists the users' names."},
	{"dryrun", -4, (*conn).dryRun, "Says whether a user may run a command."},
	{"log", -2, (*conn).showDenials, "Lists what this node has refused lately, or forgets it with RESET."},
	{"whoami", 2, func(c *conn, _ [][]byte) { c.bulks(c.user) }, "Gives the connection's user."},
	{"cat", -2, (*conn).listCategory, "Lists the categories, or the commands of one."},
	{"genpass", -2, (*conn).makePassword, "Makes a random password."},
}}

func errACLSyntax(args [][]byte) string {
	return fmt.Sprintf("ERR unknown subcommand or wrong number of arguments for '%s'. Try ACL HELP.", clip(args[1]))
}

// queueACL is queue for a subcommand of ACL. A change becomes part of the transaction; the rest run behind it.
func (c *conn) queueACL(row *fsm.Command, cmd *command, args [][]byte) {
	if row.Local() {
		c.queue(cmd, args)
		return
	}
	if row.Name() == "acl|setuser" {
		var errorText string
		if args, errorText = fsm.RulesAt(fsm.Level).HashPasswords(args); errorText != "" {
			c.reject(cmd, errorText)
			return
		}
	}
	c.account.changesUsers = true
	c.queue(&command{name: cmd.name}, args)
}

// setUser sends hashes in place of passwords. An error quotes a rule as the client gave it.
func (c *conn) setUser(args [][]byte) {
	hashed, errorText := fsm.RulesAt(fsm.Level).HashPasswords(args)
	if errorText != "" {
		c.fail(errorText)
		return
	}
	start := len(c.out)
	c.changeUsers(hashed)
	if c.execute(); len(c.out) <= start {
		return
	}
	answer, _ := reply.Next(c.out[start:])
	for i := 3; i < len(args) && answer.Kind == reply.KindError; i++ {
		if cause, ok := bytes.CutPrefix(answer.Text, []byte(fsm.RuleErrorStart(hashed[i]))); ok {
			c.out = reply.Error(c.out[:start], fsm.RuleErrorStart(args[i])+string(cause))
			return
		}
	}
}

func (c *conn) changeUsers(args [][]byte) {
	if c.failing() {
		c.fail(errBehindFailure)
		return
	}
	c.account.changesUsers = true
	c.request.Add(args)
	c.step()
}

// builtIn describes "default" or "admin". Their passwords are in a node's flags, and not even a hash is shown.
func (c *conn) builtIn(name string) (d fsm.UserDescription, exists bool) {
	config := &c.server.config
	d = fsm.UserDescription{Flags: []string{"on"}, Keys: []string{"~*"}, Channels: []string{"&*"}, Commands: []string{"+@all"}}
	if name != defaultUser {
		return d, name == adminUser && config.AdminPassword != ""
	}
	if config.Password == "" {
		d.Flags = append(d.Flags, "nopass")
	}
	if config.AdminPassword == "" {
		return d, true
	}
	// It has all that release 1 gave it, which includes a few commands of @admin.
	d.Commands = append(d.Commands, "-@admin", "+role", "+client", "+config", "+tally|verify")
	return d, true
}

func (c *conn) getUser(args [][]byte) {
	d, exists := c.builtIn(string(clip(args[2])))
	if !exists {
		user, errorText := c.fetchUser(args[2])
		switch {
		case errorText != "":
			c.fail(errorText)
			return
		case user == nil:
			c.out = c.protocol.Null(c.out)
			return
		}
		d = user.Describe()
	}
	c.out = c.protocol.Set(reply.BulkString(c.protocol.Map(c.out, 6), "flags"), len(d.Flags))
	c.bulks(d.Flags...)
	c.out = reply.Array(reply.BulkString(c.out, "passwords"), len(d.PasswordHashes))
	c.bulks(d.PasswordHashes...)
	c.bulks("commands", strings.Join(d.Commands, " "), "keys", strings.Join(d.Keys, " "), "channels", strings.Join(d.Channels, " "))
	c.out = reply.Array(reply.BulkString(c.out, "selectors"), 0)
}

// listUsers answers ACL LIST and ACL USERS.
func (c *conn) listUsers(args [][]byte) {
	users, errorText := c.fetchUsers()
	if errorText != "" {
		c.fail(errorText)
		return
	}
	var lines []string
	add := func(name string, d fsm.UserDescription) {
		if is(args[1], "list") {
			name = "user " + name + " " + strings.Join(d.Rules(), " ")
		}
		lines = append(lines, name)
	}
	for _, name := range []string{adminUser, defaultUser} {
		if d, exists := c.builtIn(name); exists {
			add(name, d)
		}
	}
	for _, user := range users {
		add(user.Name(), user.Describe())
	}
	slices.Sort(lines)
	c.out = reply.Array(c.out, len(lines))
	c.bulks(lines...)
}

func (c *conn) dryRun(args [][]byte) {
	name, asked := string(clip(args[2])), args[3:]
	d, isBuiltIn := c.builtIn(name)
	user, errorText := c.fetchUser(args[2])
	row, malformed := c.server.levels.table().Check(asked)
	switch {
	case errorText != "":
	case user == nil && !isBuiltIn:
		errorText = "ERR User '" + name + "' not found"
	case row == nil:
		errorText = fmt.Sprintf("ERR Command '%s' not found", clip(asked[0]))
	default:
		errorText = malformed
	}
	if errorText != "" {
		c.fail(errorText)
		return
	}
	if isBuiltIn {
		user = fsm.UserFrom(name, d)
	}
	switch denial, settled := judgeWithin(row, user, asked); {
	case !settled:
		c.fail("ERR the user's patterns take more than the limit of a million steps to match")
	case denial.Reason == fsm.DeniedKey:
		c.bulks("User " + name + " has no permissions to access the '" + denial.Object + "' key")
	case denial.Reason != "":
		c.bulks(denial.Text(name))
	default:
		c.ok()
	}
}

func (c *conn) listCategory(args [][]byte) {
	names := fsm.EveryCategory.Names()
	switch {
	case len(args) > 3:
		c.fail(errACLSyntax(args))
		return
	case len(args) == 3:
		category := fsm.Category(string(clip(args[2])))
		if category == 0 {
			c.fail(fmt.Sprintf("ERR Unknown category '%s'", clip(args[2])))
			return
		}
		names = nil
		for _, permission := range fsm.RulesAt(c.server.levels.level()).Permissions() {
			if permission.Categories&category != 0 {
				names = append(names, permission.Name)
			}
		}
	}
	c.out = reply.Array(c.out, len(names))
	c.bulks(names...)
}

func (c *conn) makePassword(args [][]byte) {
	const maxBits, bitsPerDigit = 4096, 4
	bits, ok := int64(256), true
	if len(args) == 3 {
		bits, ok = parseInt(args[2])
	}
	switch {
	case len(args) > 3:
		c.fail(errACLSyntax(args))
	case !ok:
		c.fail(errNotInteger)
	case bits < 1 || bits > maxBits:
		c.fail(fmt.Sprintf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxBits))
	default:
		digits := (bits + bitsPerDigit - 1) / bitsPerDigit
		random := make([]byte, (digits+1)/2)
		_, _ = rand.Read(random) // which never fails
		c.bulks(hex.EncodeToString(random)[:digits])
	}
}
