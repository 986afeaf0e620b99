package command

import (
	"iter"
	"slices"
	"strings"
)

// Wraps reports whether the command holds others.
func (c *Command) Wraps() bool { return c.name == "once" || c.name == "amend" || c.name == "atomic" }

// held yields the commands that a wrapper holds. It is nil for any other command.
func (c *Command) held(args [][]byte) iter.Seq[[][]byte] {
	switch c.name {
	case "once":
		return slices.Values([][][]byte{c.rules.splitOnce(args).inner})
	case "amend":
		return slices.Values([][][]byte{args[2:]})
	case "atomic":
		return commandsOf(args)
	}
	return nil
}

// RefuseSecrets gives the error for a wrapper that holds ACL, AUTH or HELLO, and else nothing. The state machine
// would refuse it too, but only once a password in it had reached the log.
func (c *Command) RefuseSecrets(args [][]byte) (errorText string) {
	for _, arg := range args[1:] {
		if mayHoldSecret(arg) { // which is rare, so most commands are not taken apart
			return c.findSecret(args)
		}
	}
	return ""
}

func mayHoldSecret(name []byte) bool { return is(name, "acl") || is(name, "auth") || is(name, "hello") }

// findSecret goes by the newest rules, since the cluster may have them before the front end has learnt so. What
// they can't take apart fails at every level, and gets the error of c's.
func (c *Command) findSecret(args [][]byte) (errorText string) {
	for todo := [][][]byte{args}; len(todo) > 0; todo = todo[1:] {
		words := todo[0]
		if len(words) == 0 {
			continue
		}
		switch cmd := Newest().Lookup(words[0]); {
		case mayHoldSecret(words[0]) && c.rules.Lookup(words[0]) != nil:
			return c.errNotInside(strings.ToLower(string(words[0])))
		case mayHoldSecret(words[0]), cmd == nil: // as when ONCE's ID was left out
			_, errorText = c.rules.Check(words)
			return errorText
		case !cmd.Wraps() || !cmd.accepts(len(words)):
		case cmd.name == "atomic" && !wellFormed(words):
			return string(errAtomicCounts)
		default:
			for inner := range cmd.held(words) {
				todo = append(todo, inner)
			}
		}
	}
	return ""
}

func (c *Command) errNotInside(name string) string {
	if c.name == "once" {
		return string(errNotInOnce(name))
	}
	return "ERR '" + name + "' is not allowed inside " + strings.ToUpper(c.name)
}
