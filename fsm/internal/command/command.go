// Package command holds the table of commands and runs them against a keyspace.
package command

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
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
	adminOnly // only for the admin user
	timed     // a read whose reply depends on the clock or the log position
	mayWrite  // what it changes depends on a script
)

var flagNames = []string{"write", "readonly", "denyoom", "noscript", "loading", "stale", "fast", "no_auth", "movablekeys"}

// keySpec says which arguments are keys.
type keySpec struct {
	first, last, step int // a negative last counts from the end
	find              func(args [][]byte) [][]byte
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

// Command describes one command.
type Command struct {
	row
	group       string
	subcommands []*Command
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
		return c.keys.find(args)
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

var (
	all    []*Command
	byName = map[string]*Command{}
)

// The index is built here because the table names handlers that look commands up.
func init() {
	for _, family := range table() {
		for _, row := range family.rows {
			cmd := &Command{row: row, group: family.group}
			if parent, _, nested := strings.Cut(row.name, "|"); nested {
				byName[parent].subcommands = append(byName[parent].subcommands, cmd)
			} else {
				all, byName[row.name] = append(all, cmd), cmd
			}
		}
	}
}

// All lists the commands in the order of the table.
func All() []*Command { return slices.Clone(all) }

// Lookup finds a command by its name in any letter case.
func Lookup(name []byte) *Command {
	var lowered [16]byte
	if len(name) > len(lowered) {
		return nil
	}
	for i, letter := range name {
		lowered[i] = lower(letter)
	}
	return byName[string(lowered[:len(name)])]
}

// Check finds the row for args, or Redis's error for a name or a number of arguments that fits none.
func Check(args [][]byte) (cmd *Command, errorText string) {
	if len(args) > 0 {
		cmd = Lookup(args[0])
	}
	if cmd == nil {
		return nil, unknownCommand(args)
	}
	if cmd.subcommands != nil && len(args) > 1 {
		at := slices.IndexFunc(cmd.subcommands, func(sub *Command) bool { return is(args[1], sub.name[len(cmd.name)+1:]) })
		if at < 0 {
			return nil, fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.", quotable(args[1], maxQuotedBytes), strings.ToUpper(cmd.name))
		}
		cmd = cmd.subcommands[at]
	}
	if !cmd.accepts(len(args)) {
		return cmd, wrongArity(cmd.name)
	}
	return cmd, ""
}

// Timeless reports whether args is a read whose reply depends only on which keys are alive and what they hold.
func Timeless(args [][]byte) bool {
	if len(args) == 0 {
		return false
	}
	cmd := Lookup(args[0])
	return cmd != nil && cmd.flags&(readOnly|timed) == readOnly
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
