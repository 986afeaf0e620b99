package command

import (
	"fmt"

	"tally/fsm/internal/keyspace"
	"tally/internal/reply"
)

// handler runs a command whose number of arguments fits its row. It appends one reply, or returns an
// error, which replaces whatever it appended. A handler that returns an error has changed nothing.
type handler func(c *call) error

// call is a command being run, and where its reply goes.
type call struct {
	*Executor
	Session
	cmd  *Command
	args [][]byte

	inOnce   bool
	inAtomic bool
	inScript bool
	readOnly bool

	out      []byte
	outLimit int
	overflow bool // the reply has passed outLimit; commands go on, but what they reply is dropped
}

// mark is the start of a reply.
type mark struct {
	offset  int
	changes uint64
}

func (c *call) beginReply() mark {
	c.outLimit, c.overflow = len(c.out)+maxReplyBytes, false
	return mark{len(c.out), c.space().Changes()}
}

// limitReply replaces a reply that grew too large with an error.
func (c *call) limitReply(start mark) {
	if !c.overflow {
		return
	}
	err := errReplyTooLarge
	if c.changedSince(start) {
		err = errReplyLost
	}
	c.out = reply.Error(c.out[:start.offset], err.Error())
}

func (c *call) changedSince(start mark) bool { return c.space().Changes() != start.changes }

// dispatch checks and runs a command, and appends its reply.
func (c *call) dispatch(args [][]byte) {
	start := len(c.out)
	err := c.run(args)
	c.charge(int64(len(c.out)-start) / copiedBytesPerWork)
	if err != nil {
		c.out = reply.Error(c.out[:start], err.Error())
	}
	if c.overflow = c.overflow || len(c.out) > c.outLimit; c.overflow {
		c.out, c.limitMet = c.out[:start], errReplyTooLarge
	}
}

// run turns a panic into an error, because an entry that crashed one replica would crash all, at every start.
func (c *call) run(args [][]byte) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case keyspace.RecordingFull:
			c.limitMet, err = errTooMuchWork, errTooMuchWork
		case keyspace.Refusal:
			c.limitMet, err = cause.Reply, cause.Reply
		default:
			c.Counters.Panics++
			err = failure("ERR internal error; the command may have been applied in part")
		}
	}()
	totalBytes, longestBytes := c.chargeArguments(args)
	cmd, err := c.admit(args)
	switch {
	case err != nil:
		return err
	case c.inScript && (totalBytes > maxValueBytes || len(args) > maxArguments):
		return failure(fmt.Sprintf("ERR command exceeds the limit of 16 MiB and %d arguments", maxArguments))
	case longestBytes > maxValueBytes:
		return errValueTooLarge
	case c.shortage != nil && c.wouldGrow(cmd, args):
		return c.shortage
	}
	c.cmd, c.args = cmd, args
	switch {
	case c.recording():
		return c.runRecorded()
	case c.touchesJournal(cmd, args):
		return c.runJournaled()
	}
	return cmd.run(c)
}

// admit finds a command's row, and checks that this caller may run it here.
func (c *call) admit(args [][]byte) (*Command, error) {
	cmd, errorText := c.entry.Rules.Check(args)
	if c.inScript && (cmd != nil || c.entry.Rules.refusalOf(args) == "") {
		if err := c.admitToScript(cmd, errorText == ""); err != nil {
			return nil, err
		}
	}
	switch {
	case errorText != "":
		return nil, failure(errorText)
	case c.inAtomic && (cmd.has(noAtomic) || cmd.run == nil):
		return nil, errNotInAtomic(cmd)
	case c.amending() && (cmd.barredFromAmend() || cmd.run == nil):
		return nil, errNotInAmend(cmd)
	case cmd.run == nil:
		return nil, failure("ERR Command not allowed inside a transaction")
	case c.user != nil || cmd.has(adminOnly):
		if err := c.authorize(cmd, args); err != nil {
			return nil, err
		}
	}
	return cmd, nil
}

// wouldGrow reports whether a command must be refused while memory or disk is short.
func (c *call) wouldGrow(cmd *Command, args [][]byte) bool {
	switch cmd.name {
	case "once":
		return c.onceWouldGrow(args)
	case "atomic":
		return c.anyWouldGrow(args)
	case "amend":
		return c.amendWouldGrow(args)
	case "journal|create":
		return c.entry.DiskLow && c.space().Journals().Named(c.DB, args[2]) == nil
	case "seal":
		return c.db().Get(args[1]).Kind == keyspace.Missing && !c.db().Sealed(args[1])
	}
	return cmd.has(grows) || c.entry.DiskLow && c.growsJournal(cmd, args)
}

func (c *call) space() *keyspace.Keyspace { return c.entry.Keyspace }

func (c *call) db() *keyspace.DB { return c.space().DB(c.DB) }

func (c *call) nowMs() int64 { return c.space().NowMs() }

// read looks up the command's first key, which must be of a kind or missing.
func (c *call) read(kind keyspace.Kind) (keyspace.Value, error) {
	value := c.db().Get(c.args[1])
	return value, checkKind(value.Kind, kind)
}

// open is read for writing.
func (c *call) open(kind keyspace.Kind) (keyspace.Writer, error) {
	key, err := c.db().Open(c.args[1])
	if err != nil {
		return key, err
	}
	if err := checkKind(key.Kind, kind); err != nil || kind == keyspace.String {
		return key, err
	}
	// Each field or member that changes finds its key again, which takes long only if the name is.
	return key, c.afford(int64(len(c.args[1])>>10) * nameKiBWork * int64(len(c.args)))
}

func checkKind(got, want keyspace.Kind) error {
	if got != want && got != keyspace.Missing {
		return errWrongType
	}
	return nil
}

// writeEach opens every step-th name and hands it to write with its place, unless any of them is sealed.
func (c *call) writeEach(names [][]byte, step int, write func(key keyspace.Writer, at int)) error {
	if err := c.checkUnsealed(names, step); err != nil {
		return err
	}
	for at := 0; at < len(names); at += step {
		key, err := c.db().Open(names[at])
		if err != nil {
			return err
		}
		write(key, at)
	}
	return nil
}

func (c *call) checkUnsealed(names [][]byte, step int) error {
	for at := 0; at < len(names) && !c.amending(); at += step {
		if c.db().Sealed(names[at]) {
			return keyspace.ErrSealed
		}
	}
	return nil
}

func (c *call) ok() { c.out = reply.OK(c.out) }

func (c *call) null() { c.out = c.Protocol.Null(c.out) }

func (c *call) array(n int) { c.out = reply.Array(c.out, n) }

func (c *call) integer(n int64) { c.out = reply.Int(c.out, n) }

func (c *call) count(n int) { c.integer(int64(n)) }

// truth replies 1 or 0, in RESP3 too.
func (c *call) truth(yes bool) { c.out = reply.RESP2.Bool(c.out, yes) }

// fits is false once the reply would pass its limit, before the memory is taken.
func (c *call) fits(moreBytes int) bool {
	c.overflow = c.overflow || len(c.out)+moreBytes > c.outLimit
	return !c.overflow
}

func (c *call) bulk(text []byte) {
	if c.fits(len(text)) {
		c.out = reply.Bulk(c.out, text)
	}
}

func (c *call) bulkOrNull(text []byte, found bool) {
	if found {
		c.bulk(text)
	} else {
		c.null()
	}
}

// text replies with a string's value, and with null for anything else.
func (c *call) text(value keyspace.Value) { c.bulkOrNull(value.Text, value.Kind == keyspace.String) }
