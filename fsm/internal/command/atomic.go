package command

import (
	"iter"

	"tally/fsm/internal/number"
	"tally/internal/reply"
)

const (
	errAtomicCounts failure = "ERR ATOMIC needs each command as its number of words, and then that many words"
	errAtomicPanic  failure = "ERR internal error; ATOMIC changed nothing"
)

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
	inner := &c.underAtomic
	out := inner.out[:0]
	*inner = *c
	inner.out, inner.inAtomic = out, true
	count, holdsScript, err := inner.admitAll(c.args)
	if err != nil {
		return err
	}
	undoScripts := func() {}
	if holdsScript {
		c.charge(evictionWork)
		undoScripts = c.entry.Scripts.checkpoint()
	}
	shortage, committed, auditedBefore := c.shortage, false, len(c.audited)
	c.shortage = nil
	c.space().Record(c.allowance * storedBytesPerWork)
	defer func() {
		if c.shortage = shortage; !committed {
			c.spend(c.space().RecordedBytes() / storedBytesPerWork)
			c.space().Undo()
			undoScripts()
			c.audited = c.audited[:auditedBefore]
		}
	}()
	if err := inner.runAll(c.args, count); err != nil {
		return err
	}
	c.space().Commit()
	if committed = true; c.fits(len(inner.out)) {
		c.out = append(c.out, inner.out...)
	}
	return nil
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

// runAll appends the array of the commands' replies, or returns the first error.
func (c *call) runAll(args [][]byte, count int) error {
	panics := c.Counters.Panics
	c.limitMet = nil
	c.beginReply()
	c.array(count)
	for inner := range commandsOf(args) {
		start := len(c.out)
		switch c.dispatch(inner); {
		case c.Counters.Panics != panics: // even one that a script has caught
			return errAtomicPanic
		case c.overflow:
			// The reply was built before it was dropped, and the step's own limit never saw it.
			c.spend(maxReplyBytes / storedBytesPerWork)
			return errReplyTooLarge
		case c.limitMet != nil: // in a script, which may have caught it, or be telling of a write that won't stand
			c.spend(int64(start / copiedBytesPerWork))
			return c.limitMet
		case reply.Kind(c.out[start]) == reply.KindError:
			c.spend(int64(start / copiedBytesPerWork))
			element, _ := reply.Next(c.out[start:])
			return failure(element.Text)
		}
	}
	return nil
}

// runRecorded runs a command at any depth of an ATOMIC. It pays for what is kept to undo it, which bounds that memory.
func (c *call) runRecorded() error {
	if c.allowance == 0 {
		c.limitMet = errTooMuchWork
		return errTooMuchWork
	}
	before, isScript := c.space().RecordedBytes(), c.cmd.runsScript()
	err := c.cmd.run(c)
	if !isScript { // a script's commands have paid already
		c.spend((c.space().RecordedBytes() - before) / storedBytesPerWork)
	}
	return err
}

// runsScript holds for the EVAL family. It would for SCRIPT too, which ATOMIC can't hold.
func (c *Command) runsScript() bool { return c.group == "scripting" }
