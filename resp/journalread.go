package resp

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"tally/fsm"
)

const (
	maxBlockedReaders = 1024
	longestBlock      = 100 * 365 * 24 * time.Hour // stands for BLOCK 0

	errStopping   = " this node is stopping; read on from the last ID through another"
	errLongBehind = "ERR too many commands wait behind this blocked XREAD; follow a journal on a connection of its own"
)

// readJournal answers XLEN, XRANGE, XREVRANGE, XREAD and HISTORY.
func (c *conn) readJournal(args [][]byte) {
	read, errorText := fsm.ParseJournalRead(args, fsm.Reader{DB: c.db, Protocol: c.protocol, Actor: c.actor()})
	if errorText != "" {
		c.fail(errorText)
	} else if c.catchUp() && !c.answer(read) {
		c.block(read)
	}
}

// answer reports false, and replies nothing, for an XREAD that is to wait.
func (c *conn) answer(read *fsm.JournalRead) (replied bool) {
	start := len(c.out)
	ok := c.readReplica(func(view *fsm.View) (err error) {
		c.out, err = read.Answer(view, c.out, c.outLease.Resize)
		return err
	})
	if ok && len(read.Awaited()) > 0 {
		c.out = c.out[:start]
		return false
	}
	if c.account.user != nil {
		c.noteDenials(c.out[start:])
	}
	return true
}

// block answers an XREAD that found nothing, once it finds something or its time is up. It follows this node's
// own replica, so a change of leader does not concern it.
func (c *conn) block(read *fsm.JournalRead) {
	defer c.server.blocked.Add(-1)
	if c.server.blocked.Add(1) > maxBlockedReaders {
		c.fail(fmt.Sprintf("ERR this node's limit of %d blocked readers is reached", maxBlockedReaders))
		return
	}
	until := time.Now().Add(longestBlock)
	if ms := read.BlockMs(); ms > 0 && ms < longestBlock.Milliseconds() {
		until = time.Now().Add(time.Duration(ms) * time.Millisecond)
	}
	for c.awaitChange(read.Awaited(), until) && !c.answer(read) {
		// The change brought no record after the reader's ID.
	}
}

// awaitChange reports whether one of the journals has moved. If none has, it has replied, or the client is gone.
func (c *conn) awaitChange(ends []fsm.JournalEnd, until time.Time) bool {
	var moved atomic.Bool
	for _, end := range ends {
		defer c.server.config.Replica.AfterChange(end, func() { moved.Store(true); c.wake() })()
	}
	for {
		// Without a quorum the replica hears of no record, and its readers had better go elsewhere.
		look := time.Now().Add(min(time.Until(until), c.server.config.RequestTimeout))
		switch roomy := c.idle(look, &moved); {
		case c.closing:
		case c.server.isDraining() && c.in.Buffered() == 0:
			c.fail("TRYAGAIN" + errStopping)
		case c.server.isDraining():
			c.fail("UNKNOWN" + errStopping) // as errUnknownUnsent
		case !time.Now().Before(until):
			c.out = c.protocol.NullArray(c.out)
		case moved.Load():
			return true
		case !roomy:
			c.fail(errLongBehind)
		case c.server.config.Backend.Status().Serving || c.catchUp():
			continue
		}
		return false
	}
}

// idle sends the replies so far, and waits for a deadline, a shutdown, or a wake with done set. Meanwhile it
// buffers input, since only reading shows that the client has gone. It reports whether there is room for more.
func (c *conn) idle(deadline time.Time, done *atomic.Bool) (roomy bool) {
	c.endRound()
	defer c.beginRound()
	for !c.closing && !done.Load() && c.leaveBy.IsZero() && time.Now().Before(deadline) {
		if c.in.Full() && c.in.Buffered() < c.in.Capacity() {
			_ = c.in.MakeRoom() // it only drops what has been run, which can't fail
		}
		if c.in.Full() && !c.in.Widen(c.server.inputPool) {
			return false
		}
		if c.setDeadline(deadline); c.woken.Load() { // in this order, as in receive
			c.heedWake()
		} else if err := c.in.Fill(c.stream); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			c.closing, c.cutOff = true, true
		}
	}
	return true
}
