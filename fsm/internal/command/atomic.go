package command

import (
	"iter"

	"tally/fsm/internal/number"
)

const errAtomicCounts failure = "ERR ATOMIC needs each command as its number of words, and then that many words"

func errNotInAtomic(cmd *Command) failure {
	return failure("ERR '" + cmd.name + "' is not allowed inside ATOMIC")
}

// commandsOf yields the commands of "ATOMIC count word... [count word...]...", up to the first wrong count.
func commandsOf(args [][]byte) iter.Seq[[][]byte] {
	return func(yield func([][]byte) bool) {
		for rest := args[1:]; len(rest) > 0; {
			count, ok := number.ParseInt(rest[0])
			if !ok || count < 1 || count >= int64(len(rest)) || !yield(rest[1:1+count]) {
				return
			}
			rest = rest[1+count:]
		}
	}
}

func wellFormed(args [][]byte) bool {
	words := 1
	for inner := range commandsOf(args) {
		words += 1 + len(inner)
	}
	return words == len(args)
}

// admissible yields those commands of an ATOMIC that pass Check and that it can hold.
func (r *Rules) admissible(args [][]byte) iter.Seq2[*Command, [][]byte] {
	return func(yield func(*Command, [][]byte) bool) {
		for inner := range commandsOf(args) {
			if cmd, errorText := r.Check(inner); errorText == "" && !cmd.has(noAtomic) && !yield(cmd, inner) {
				return
			}
		}
	}
}

func atomicKeys(rules *Rules, args [][]byte) (keys [][]byte) {
	if !wellFormed(args) {
		return nil
	}
	for cmd, inner := range rules.admissible(args) {
		keys = append(keys, cmd.Keys(inner)...)
	}
	return keys
}

// atomicGrows reports whether an ATOMIC is refused in every state while room is short. Like a transaction, it is
// judged before its first command, so a script is taken to write.
func (r *Rules) atomicGrows(args [][]byte) bool {
	for cmd := range r.admissible(args) {
		if cmd.AbortsTransaction() {
			return true
		}
	}
	return false
}

func (c *call) anyWouldGrow(atomicArgs [][]byte) bool {
	for cmd, inner := range c.entry.Rules.admissible(atomicArgs) {
		if cmd.has(mayWrite) || c.wouldGrow(cmd, inner) {
			return true
		}
	}
	return false
}

func atomic(c *call) error {
	inner := c.nest(&c.underAtomic)
	inner.inAtomic = true
	count, holdsScript, err := inner.admitAll(c.args)
	if err != nil {
		return err
	}
	return c.allOrNothing(inner, holdsScript, func() error {
		inner.array(count)
		for args := range commandsOf(c.args) {
			if err := inner.runPart(args); err != nil {
				return err
			}
		}
		return nil
	})
}

// admitAll checks every command of an ATOMIC before the first runs.
func (c *call) admitAll(args [][]byte) (count int, holdsScript bool, err error) {
	if !wellFormed(args) {
		return 0, false, errAtomicCounts
	}
	for inner := range commandsOf(args) {
		cmd, err := c.admit(inner)
		if err != nil {
			return 0, false, err
		}
		if cmd.name == "select" {
			return 0, false, errNotInAtomic(cmd)
		}
		count, holdsScript = count+1, holdsScript || cmd.runsScript()
	}
	return count, holdsScript, nil
}

// runsScript holds for the EVAL family. It would for SCRIPT too, which ATOMIC can't hold.
func (c *Command) runsScript() bool { return c.group == "scripting" }
