package command

import (
	"tally/fsm/internal/keyspace"
	"tally/internal/reply"
	"tally/internal/wire"
)

const (
	maxOnceIDBytes    = 256
	maxOnceReplyBytes = 64 << 10
)

var defaultOnceExpiry = expiry{inSeconds, []byte("86400")}

const (
	errOnceID        failure = "ERR ONCE needs an ID of 1 to 256 bytes"
	errOnceNested    failure = "ERR ONCE can't be nested"
	errOnceConflict  failure = "CONFLICT this ONCE ID was used with another command or other arguments"
	errOnceReplyLost failure = "ERR the write was applied once, but its reply exceeded the 64 KiB that ONCE keeps"
)

// splitOnce takes apart "ONCE id [EX seconds] command [arg ...]". inner is empty if the command is missing.
func splitOnce(args [][]byte) (e expiry, inner [][]byte) {
	switch {
	case !is(args[2], "ex"):
		return defaultOnceExpiry, args[2:]
	case len(args) < 4:
		return expiry{}, nil
	}
	return expiry{inSeconds, args[3]}, args[4:]
}

func onceKeys(rules *Rules, args [][]byte) [][]byte {
	_, inner := splitOnce(args)
	if cmd, _ := rules.Check(inner); cmd != nil && cmd.name != "once" {
		return cmd.Keys(inner)
	}
	return nil
}

func once(c *call) error {
	id := c.args[1]
	e, inner := splitOnce(c.args)
	switch {
	case c.inOnce:
		return errOnceNested
	case len(inner) == 0:
		return failure(wrongArity(c.cmd.name))
	case len(id) == 0 || len(id) > maxOnceIDBytes:
		return errOnceID
	}
	deadlineMs, err := c.deadlineOf(e)
	if err != nil {
		return err
	}
	cmd, err := c.admitToOnce(inner)
	if err != nil {
		return err
	}
	digest := c.digest(cmd, inner)
	if receipt, known := c.db().Recall(id); known {
		return c.repeat(receipt, digest)
	}
	if c.allowance < maxOnceReplyBytes/storedBytesPerWork {
		return errTooMuchWork
	}
	resp3, remember := c.runOnce(inner)
	c.spend(int64(len(resp3) / storedBytesPerWork))
	c.convert(resp3)
	if len(resp3) > maxOnceReplyBytes {
		resp3 = nil
	}
	if remember {
		c.db().Remember(id, keyspace.Receipt{Digest: digest, Reply: resp3}, deadlineMs)
	}
	return nil
}

func (c *call) admitToOnce(inner [][]byte) (*Command, error) {
	if cmd, _ := c.entry.Rules.Check(inner); cmd != nil {
		if cmd.name == "once" {
			return nil, errOnceNested
		}
		if !cmd.has(write) && cmd.name != "eval" && cmd.name != "evalsha" {
			return nil, failure("ERR ONCE takes a write command or a script, and '" + cmd.name + "' is neither")
		}
	}
	return c.admit(inner)
}

// digest is the same for a command in any letter case, and for EVAL and EVALSHA of one script.
func (c *call) digest(cmd *Command, args [][]byte) [16]byte {
	name, rest := cmd.name, args[1:]
	var sha scriptSHA
	switch name {
	case "eval":
		sha, name, rest = shaOf(rest[0]), "evalsha", rest[1:]
	case "evalsha":
		sha, _ = parseSHA(rest[0])
		rest = rest[1:]
	}
	c.scratch = wire.AppendList(append(wire.AppendString(c.scratch[:0], name), sha[:]...), rest)
	return c.space().Digest(c.scratch)
}

// runOnce gives the reply in RESP3, from which either protocol's can be made.
func (c *call) runOnce(args [][]byte) (resp3 []byte, remember bool) {
	inner := &c.underOnce
	out := inner.out[:0]
	*inner = *c
	inner.out, inner.Protocol, inner.inOnce = out, reply.RESP3, true
	start := inner.beginReply()
	inner.dispatch(args)
	if inner.overflow {
		// The reply was built before it was dropped, and the step's own limit never saw it.
		c.spend(maxReplyBytes / storedBytesPerWork)
	}
	inner.limitReply(start)
	return inner.out, reply.Kind(inner.out[0]) != reply.KindError || inner.changedSince(start)
}

func (c *call) repeat(receipt keyspace.Receipt, digest [16]byte) error {
	if receipt.Digest != digest {
		c.Counters.OnceConflicts++
		return errOnceConflict
	}
	c.Counters.OnceRepeats++
	if len(receipt.Reply) == 0 {
		return errOnceReplyLost
	}
	c.convert(receipt.Reply)
	return nil
}

func (c *call) convert(resp3 []byte) {
	if c.fits(len(resp3)) {
		c.out = c.Protocol.Convert(c.out, resp3)
	}
}
