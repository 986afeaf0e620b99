package command

import (
	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/receipts"
	"tally/internal/reply"
	"tally/internal/wire"
)

const maxOnceReplyBytes = 64 << 10

var defaultOnceExpiry = expiry{inSeconds, []byte("86400")}

const (
	errOnceID        failure = "ERR ONCE needs an ID of 1 to 256 bytes"
	errOnceNested    failure = "ERR ONCE can't be nested"
	errOnceConflict  failure = "CONFLICT this ONCE ID was used with another command or other arguments"
	errOnceReplyLost failure = "ERR the write was applied once, but its reply exceeded the 64 KiB that ONCE keeps"
)

func errNotInOnce(name string) failure {
	return failure("ERR ONCE takes a write command or a script, and '" + name + "' is neither")
}

// onceArgs is "ONCE id [EX seconds] [AS text] command [arg ...]", taken apart.
type onceArgs struct {
	expiry  expiry
	hasText bool
	text    []byte
	inner   [][]byte // empty if the command is missing
}

// splitOnce takes an option that comes a second time for the command.
func (r *Rules) splitOnce(args [][]byte) onceArgs {
	o, hasExpiry := onceArgs{expiry: defaultOnceExpiry, inner: args[2:]}, false
	for len(o.inner) > 0 {
		isExpiry, isText := !hasExpiry && is(o.inner[0], "ex"), r.receipts && !o.hasText && is(o.inner[0], "as")
		switch {
		case !isExpiry && !isText:
			return o
		case len(o.inner) < 2:
			return onceArgs{}
		case isExpiry:
			o.expiry.amount, hasExpiry = o.inner[1], true
		default:
			o.text, o.hasText = o.inner[1], true
		}
		o.inner = o.inner[2:]
	}
	return o
}

func onceKeys(rules *Rules, args [][]byte) [][]byte {
	inner := rules.splitOnce(args).inner
	if cmd, _ := rules.Check(inner); cmd != nil && cmd.name != "once" {
		return cmd.Keys(inner)
	}
	return nil
}

func once(c *call) error {
	id, o := c.args[1], c.entry.Rules.splitOnce(c.args)
	switch {
	case c.inOnce:
		return errOnceNested
	case len(o.inner) == 0:
		return failure(wrongArity(c.cmd.name))
	case len(id) == 0 || len(id) > receipts.MaxIDBytes:
		return errOnceID
	}
	deadlineMs, err := c.deadlineOf(o.expiry)
	if err != nil {
		return err
	}
	known, found := c.recall(id)
	if known.OfText && o.hasText {
		return c.repeat(&known, known.Digest == c.space().Digest(o.text))
	}
	cmd, err := c.admitToOnce(o.inner)
	if err != nil {
		return err
	}
	if found {
		return c.repeat(&known, !known.OfText && known.Digest == c.digest(cmd, o.inner))
	}
	return c.runNew(id, &o, cmd, deadlineMs)
}

func (c *call) recall(id []byte) (known keyspace.Receipt, found bool) {
	if c.entry.Rules.receipts {
		c.ledgerLookups++
	}
	return c.db().Recall(id)
}

// onceWouldGrow is wouldGrow for ONCE. A new ID in the ledger takes disk but no memory.
func (c *call) onceWouldGrow(args [][]byte) bool {
	if _, repeat := c.recall(args[1]); repeat {
		return false
	}
	if c.entry.DiskLow || !c.entry.Rules.receipts {
		return true
	}
	inner := c.entry.Rules.splitOnce(args).inner
	cmd, errorText := c.entry.Rules.Check(inner)
	return errorText == "" && cmd.name != "once" && (cmd.has(mayWrite) || c.wouldGrow(cmd, inner))
}

// runNew runs the command of an ID that is not known, and remembers its reply.
func (c *call) runNew(id []byte, o *onceArgs, cmd *Command, deadlineMs int64) error {
	if c.allowance < maxOnceReplyBytes/storedBytesPerWork {
		return errTooMuchWork
	}
	r := keyspace.Receipt{Timed: true, TimeMs: c.nowMs(), DeadlineMs: deadlineMs, OfText: o.hasText}
	if o.hasText {
		r.Digest = c.space().Digest(o.text)
	} else {
		r.Digest = c.digest(cmd, o.inner)
	}
	c.causes.onceID = id
	resp3, remember := c.runOnce(o.inner)
	c.spend(int64(len(resp3) / storedBytesPerWork))
	c.convert(resp3)
	if len(resp3) <= maxOnceReplyBytes {
		r.Reply = resp3
	}
	if remember && c.entry.Rules.receipts {
		c.db().Remember(id, &r)
	} else if remember {
		c.db().RememberAtLevel1(id, &r)
	}
	return nil
}

func (c *call) admitToOnce(inner [][]byte) (*Command, error) {
	if cmd, _ := c.entry.Rules.Check(inner); cmd != nil {
		if cmd.name == "once" {
			return nil, errOnceNested
		}
		if !cmd.has(write) && cmd.name != "eval" && cmd.name != "evalsha" {
			return nil, errNotInOnce(cmd.name)
		}
	}
	return c.admit(inner)
}

func (c *call) digest(cmd *Command, args [][]byte) [16]byte {
	c.scratch = appendNormal(c.scratch[:0], cmd, args)
	return c.space().Digest(c.scratch)
}

// appendNormal appends the same for a command's name in any letter case, and for EVAL and EVALSHA of one script.
func appendNormal(out []byte, cmd *Command, args [][]byte) []byte {
	name, rest := cmd.name, args[1:]
	var sha scriptSHA
	switch name {
	case "eval":
		sha, name, rest = shaOf(rest[0]), "evalsha", rest[1:]
	case "evalsha":
		sha, _ = parseSHA(rest[0])
		rest = rest[1:]
	case "amend":
		if amended, inner := cmd.rules.amended(args); amended != nil {
			return appendNormal(wire.AppendBytes(wire.AppendString(out, "amend of"), args[1]), amended, inner)
		}
	case "atomic":
		if wellFormed(args) {
			return appendNormalAtomic(out, cmd.rules, args)
		}
	}
	return wire.AppendList(append(wire.AppendString(out, name), sha[:]...), rest)
}

func appendNormalAtomic(out []byte, rules *Rules, args [][]byte) []byte {
	out = wire.AppendString(out, "atomic of")
	for inner := range commandsOf(args) {
		if cmd, errorText := rules.Check(inner); errorText == "" && !cmd.has(noAtomic) {
			out = appendNormal(out, cmd, inner)
		} else {
			out = wire.AppendList(wire.AppendString(out, ""), inner)
		}
	}
	return out
}

// runOnce gives the reply in RESP3, from which either protocol's can be made.
func (c *call) runOnce(args [][]byte) (resp3 []byte, remember bool) {
	inner := c.nest(&c.underOnce)
	inner.Protocol, inner.inOnce = reply.RESP3, true
	start := inner.beginReply()
	inner.dispatch(args)
	if inner.overflow {
		// The reply was built before it was dropped, and the step's own limit never saw it.
		c.spend(maxReplyBytes / storedBytesPerWork)
	}
	inner.limitReply(start)
	return inner.out, reply.Kind(inner.out[0]) != reply.KindError || inner.changedSince(start)
}

func (c *call) repeat(known *keyspace.Receipt, sameEvent bool) error {
	if !sameEvent {
		c.Counters.OnceConflicts++
		return errOnceConflict
	}
	c.Counters.OnceRepeats++
	return c.firstReply(known)
}

func (c *call) firstReply(known *keyspace.Receipt) error {
	if len(known.Reply) == 0 {
		return errOnceReplyLost
	}
	c.convert(known.Reply)
	return nil
}

func receipt(c *call) error {
	known, found := c.recall(c.args[1])
	if !found {
		c.null()
		return nil
	}
	c.out = reply.BulkString(c.Protocol.Map(c.out, 3), "time")
	if known.Timed {
		c.integer(known.TimeMs)
	} else {
		c.null()
	}
	c.out = reply.BulkString(reply.Int(reply.BulkString(c.out, "deadline"), known.DeadlineMs), "reply")
	if err := c.firstReply(&known); err != nil {
		c.out = reply.Error(c.out, err.Error())
	}
	return nil
}

func (c *call) convert(resp3 []byte) {
	if c.fits(len(resp3)) {
		c.out = c.Protocol.Convert(c.out, resp3)
	}
}
