package command

import "tally/internal/reply"

const errAtomicPanic failure = "ERR internal error; the command changed nothing"

// nest readies a call for the commands that c holds. Their replies go to a buffer of its own.
func (c *call) nest(inner *call) *call {
	out := inner.out[:0]
	*inner = *c
	inner.out = out
	return inner
}

// recording reports whether the command runs inside an ATOMIC or an AMEND.
func (c *call) recording() bool { return c.inAtomic || c.amending() }

// record starts a recording, and gives what undo needs.
func (c *call) record() (bytesBefore int64) {
	c.space().Record(c.allowance * storedBytesPerWork)
	return c.space().RecordedBytes()
}

func (c *call) undo(bytesBefore int64) {
	c.spend((c.space().RecordedBytes() - bytesBefore) / storedBytesPerWork)
	c.space().Undo()
}

// allOrNothing takes on what run has replied through inner, or undoes all that it did and returns its error.
func (c *call) allOrNothing(inner *call, holdsScript bool, run func() error) error {
	undoScripts := func() {}
	if holdsScript {
		c.charge(evictionWork)
		undoScripts = c.entry.Scripts.checkpoint()
	}
	if !c.space().Recording() {
		c.limitMet = nil
	}
	shortage, auditedBefore, start, committed := c.shortage, len(c.audited), c.record(), false
	c.shortage = nil
	defer func() {
		if c.shortage = shortage; !committed {
			c.undo(start)
			undoScripts()
			c.audited = c.audited[:auditedBefore]
		}
	}()
	inner.beginReply()
	if err := run(); err != nil {
		return err
	}
	c.space().Commit()
	if committed = true; c.fits(len(inner.out)) {
		c.out = append(c.out, inner.out...)
	}
	return nil
}

// runPart appends the reply of a command of an ATOMIC or an AMEND, or returns the error that undoes the whole.
func (c *call) runPart(args [][]byte) error {
	start, panics := len(c.out), c.Counters.Panics
	switch c.dispatch(args); {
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
	return nil
}

// runRecorded runs a command during a recording. It pays for what is kept to undo it, which bounds that memory,
// and for its journal records.
func (c *call) runRecorded() error {
	if c.allowance == 0 {
		c.limitMet = errTooMuchWork
		return errTooMuchWork
	}
	if c.cmd.runsScript() || c.cmd.name == "atomic" { // their commands pay
		return c.cmd.run(c)
	}
	before := c.space().RecordedBytes()
	c.beginCommand()
	err := c.cmd.run(c)
	c.space().EndCommand()
	c.spend((c.space().RecordedBytes() - before) / storedBytesPerWork)
	return err
}
