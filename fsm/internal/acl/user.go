package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"strings"

	"tally/internal/wire"
)

// These limits decide results, so changing one needs a new feature level.
const (
	maxRuleBytes = 512
	maxPasswords = 16
	maxPatterns  = 256
)

// everyChannel is what all users have, since the only channels are Sentinel's.
const everyChannel = "&*"

type passwordHash [sha256.Size]byte

func (h passwordHash) String() string { return hex.EncodeToString(h[:]) }

// A commandRule allows or denies a command with its subcommands, one subcommand, or a category.
type commandRule struct {
	allow    bool
	name     string // as in the command table, or a category's with its @
	category Categories
}

func (r *commandRule) names(command string) bool {
	rest, ok := strings.CutPrefix(command, r.name)
	return ok && (rest == "" || rest[0] == '|')
}

// A User is an ACL user. It never changes once a Users holds it.
type User struct {
	name string
	id   uint64 // never 0, and never that of an earlier user

	enabled     bool
	anyPassword bool
	passwords   []passwordHash
	patterns    []pattern
	allCommands bool          // whether a command that no rule names is allowed
	commands    []commandRule // the last that names a command decides

	encoded  []byte
	nameHash [sha256.Size]byte
}

// HashName gives what Users.Hashed finds a user by. A name that a client has typed may be a password in the wrong place.
func HashName(name []byte) [sha256.Size]byte { return sha256.Sum256(name) }

// Name is unique among the users that exist at one time.
func (u *User) Name() string { return u.name }

// ID is unique among all users that the cluster has had.
func (u *User) ID() uint64 { return u.id }

// Accepts reports whether a client that gives this password is let in.
func (u *User) Accepts(password []byte) bool {
	given, matches := sha256.Sum256(password), 0
	for _, hash := range u.passwords {
		matches |= subtle.ConstantTimeCompare(given[:], hash[:])
	}
	return u.enabled && (u.anyPassword || matches == 1)
}

// MayRun reports whether the user may run a command, named as in the command table. It takes a step for each rule
// that it looks at.
func (u *User) MayRun(command string, categories Categories, steps *int64) bool {
	for at := len(u.commands) - 1; at >= 0; at-- {
		*steps--
		if rule := &u.commands[at]; rule.category&categories != 0 || rule.names(command) {
			return rule.allow
		}
	}
	return u.allCommands
}

// A Description is a user as ACL GETUSER shows it. Each word of Flags, Keys, Channels and Commands is a rule.
type Description struct {
	Flags, PasswordHashes, Keys, Channels, Commands []string
}

// Describe gives the user's rules in their shortest form.
func (u *User) Describe() Description {
	sign := map[bool]string{true: "+", false: "-"}
	d := Description{Flags: []string{"off"}, Channels: []string{everyChannel}, Commands: []string{sign[u.allCommands] + "@all"}}
	if u.enabled {
		d.Flags[0] = "on"
	}
	if u.anyPassword {
		d.Flags = append(d.Flags, "nopass")
	}
	for _, hash := range u.passwords {
		d.PasswordHashes = append(d.PasswordHashes, hash.String())
	}
	for _, p := range u.patterns {
		d.Keys = append(d.Keys, p.String())
	}
	for _, rule := range u.commands {
		d.Commands = append(d.Commands, sign[rule.allow]+rule.name)
	}
	return d
}

// Rules lists rules that make a new user equal to the one described.
func (d Description) Rules() []string {
	rules := slices.Clone(d.Flags)
	for _, hash := range d.PasswordHashes {
		rules = append(rules, "#"+hash)
	}
	return slices.Concat(rules, d.Keys, d.Channels, d.Commands)
}

// with gives a changed copy. After an error, failed is the place of the rule that caused it.
func (u *User) with(rules []Rule) (changed *User, failed int, err error) {
	changed = new(*u)
	changed.passwords, changed.patterns, changed.commands = slices.Clone(u.passwords), slices.Clone(u.patterns), slices.Clone(u.commands)
	for i, rule := range rules {
		if err := rule.apply(changed); err != nil {
			return nil, i, err
		}
	}
	changed.nameHash = HashName([]byte(u.name))
	described := changed.Describe().Rules()
	changed.encoded = wire.AppendCount(wire.AppendUint(wire.AppendString(nil, u.name), u.id), len(described))
	for _, rule := range described {
		changed.encoded = wire.AppendString(changed.encoded, rule)
	}
	return changed, 0, nil
}

// Encoded gives the user's name, ID and rules, which must not be changed. ReadUser reads them.
func (u *User) Encoded() []byte { return u.encoded }

// ReadUser reads what Encoded gave. It gives nil, and fails in, for anything else.
func ReadUser(in *wire.Reader) *User {
	blank := &User{name: in.Text(), id: in.Uint()}
	var rules []string
	for _, rule := range in.List(nil) {
		rules = append(rules, string(rule))
	}
	user := blank.withTrusted(rules)
	if user == nil || in.Err() != nil || blank.id == 0 {
		in.Fail()
		return nil
	}
	return user
}

// FromDescription makes a user that no Users holds, or gives nil if a rule is malformed.
func FromDescription(name string, d Description) *User {
	return (&User{name: name}).withTrusted(d.Rules())
}

// withTrusted takes any name for a command's, and gives nil for any other fault.
func (u *User) withTrusted(texts []string) *User {
	rules := make([]Rule, len(texts))
	for i, text := range texts {
		var err error
		if rules[i], err = ParseRule([]byte(text), func(string) bool { return true }); err != nil {
			return nil
		}
	}
	changed, _, _ := u.with(rules)
	return changed
}
