// Package command holds the table of commands and runs them against a keyspace.
package command

import (
	"bytes"
	"fmt"
	"slices"

	"tally/fsm/internal/acl"
)

type flags uint32

// The flags up to movableKeys are those of Redis's COMMAND reply, in its order.
const (
	write flags = 1 << iota
	readOnly
	grows // refused when memory or disk is short
	noScript
	loading
	stale
	fast
	noAuth
	movableKeys

	local     // answered by the front end
	adminOnly // only for the admin user and for ACL users with @admin; it is audited
	timed     // a read whose reply depends on the clock or the log position
	mayWrite  // what it changes depends on a script
	noAtomic  // can't be undone, so ATOMIC holds it at no depth

	noReadOnlyScript // a read that is a write in Redis, so that its read-only scripts refuse it
)

var flagNames = []string{"write", "readonly", "denyoom", "noscript", "loading", "stale", "fast", "no_auth", "movablekeys"}

// keySpec says which arguments are keys.
type keySpec struct {
	first, last, step int // a negative last counts from the end
	find              func(rules *Rules, args [][]byte) [][]byte
}

// row is a line of the table.
type row struct {
	name    string // lower case; "script|load" for a subcommand
	arity   int    // the number of arguments, name included; negative for "at least"
	flags   flags
	keys    keySpec
	level   int // the feature level that brought it
	run     handler
	summary string
}

// Command describes one command at one feature level.
type Command struct {
	row
	rules       *Rules
	group       string
	subcommands []*Command

	// What an ACL user needs to run it.
	categories acl.Categories
	unlisted   map[string]acl.Categories // of its subcommands that have no row
	access     keyAccess
}

// Name is in lower case. A subcommand's is like "script|load".
func (c *Command) Name() string { return c.name }

// Arity is the number of arguments, name included, or the negated least number.
func (c *Command) Arity() int { return c.arity }

// Group is the family that the command is listed under.
func (c *Command) Group() string { return c.group }

// Summary says in one sentence what the command does.
func (c *Command) Summary() string { return c.summary }

// Subcommands lists the subcommands that the state machine runs.
func (c *Command) Subcommands() []*Command { return slices.Clone(c.subcommands) }

// Local reports whether the front end answers the command.
func (c *Command) Local() bool { return c.has(local) }

// Writes reports whether the command can change the state.
func (c *Command) Writes() bool { return c.has(write | mayWrite) }

// Admin reports whether only the admin user may run the command.
func (c *Command) Admin() bool { return c.has(adminOnly) }

// Flags are those that Redis's COMMAND gives.
func (c *Command) Flags() []string {
	var names []string
	for bit, name := range flagNames {
		if c.has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

// KeyRange gives the positions of keys as COMMAND does: all zero if there are none, or if they can move.
func (c *Command) KeyRange() (first, last, step int) { return c.keys.first, c.keys.last, c.keys.step }

// Keys picks out the keys from a command's arguments. It gives none for malformed arguments.
func (c *Command) Keys(args [][]byte) [][]byte {
	switch {
	case !c.accepts(len(args)):
		return nil
	case c.keys.find != nil:
		return c.keys.find(c.rules, args)
	case c.keys.first == 0:
		return nil
	case c.keys.last < 0:
		return everyNth(args[c.keys.first:], c.keys.step)
	}
	return everyNth(args[c.keys.first:c.keys.last+1], c.keys.step)
}

func everyNth(args [][]byte, step int) [][]byte {
	var picked [][]byte
	for i := 0; i < len(args); i += step {
		picked = append(picked, args[i])
	}
	return picked
}

func (c *Command) has(anyOf flags) bool { return c.flags&anyOf != 0 }

func (c *Command) accepts(argCount int) bool {
	return argCount == c.arity || c.arity < 0 && argCount >= -c.arity
}

const maxQuotedBytes = 128

func unknownCommand(args [][]byte) string {
	if len(args) == 0 {
		return "ERR unknown command ''"
	}
	text := fmt.Sprintf("ERR unknown command '%s'", quotable(args[0], maxQuotedBytes))
	if len(args) == 1 {
		return text
	}
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) >= maxQuotedBytes {
			break
		}
		quoted = fmt.Appendf(quoted, "'%s' ", quotable(arg, maxQuotedBytes-len(quoted)))
	}
	return text + ", with args beginning with: " + string(quoted)
}

func wrongArity(name string) string {
	return "ERR wrong number of arguments for '" + name + "' command"
}

// quotable cuts an argument as Redis's error texts do: at a zero byte, or at the limit.
func quotable(arg []byte, limitBytes int) []byte {
	text, _, _ := bytes.Cut(arg[:min(len(arg), limitBytes)], []byte{0})
	return text
}

// is compares an argument, in any letter case, with a word in lower case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, letter := range arg {
		if lower(letter) != word[i] {
			return false
		}
	}
	return true
}

func lower(letter byte) byte {
	if 'A' <= letter && letter <= 'Z' {
		return letter + 'a' - 'A'
	}
	return letter
}
