package resp

import (
	"sync"
	"time"

	"tally/fsm"
	"tally/internal/reply"
)

// A request ends once it reaches one of these.
const (
	maxRequestSteps      = 4096
	maxRequestBytes      = 128 << 10
	maxLocalReplyBytes   = 16 << 10
	maxRequestStepsTight = 64 // while memory for replies is short
)

const (
	maxUnreadBytes  = 64 << 20 // of replies to one client; its commands wait while there is more
	smallWriteBytes = 16 << 10 // always sent, however short memory is
	keptRoundBytes  = 512 << 10

	errUnread = "ERR the client does not read its replies, and past 64 MiB of them (less while the node is short of " +
		"memory for replies) it must; the commands behind this point were not run"
	errReplyDropped = "ERR the command ran, but its reply was dropped: this node's limit of 128 MiB for unread replies is used up"
)

// A round is what a connection needs only while it has commands to answer. Idle connections share them.
type round struct {
	request fsm.Request
	out     []byte // whole replies, but for those of the request's steps
	gaps    []int  // for each step, the offset in out where its reply belongs
	spare   []byte // where execute merges the two

	executedWatches []uint64 // named by an EXEC in request, which drops them if it runs
	endedWatches    []uint64 // to be released once request has returned
	executedBytes   int      // of the transactions in request, which their lease still covers

	voters  int      // as WAIT last saw; 0 if it has not looked
	counted *command // a run of one command is added to its metric at once
	count   int
}

var rounds = sync.Pool{New: func() any { return new(round) }}

func (c *conn) beginRound() {
	c.round = rounds.Get().(*round)
	c.activeAt = time.Now()
}

func (c *conn) endRound() {
	c.execute()
	c.settleCount()
	c.show()
	c.flush()
	if c.account.user != nil {
		c.settleDoubt()
	}

	c.voters = 0
	rounds.Put(c.round)
	c.round = nil
}

// step notes where the reply belongs of the step that was just added to the request.
func (c *conn) step() { c.gaps = append(c.gaps, len(c.out)) }

func (c *conn) ok() { c.out = reply.OK(c.out) }

func (c *conn) fail(errorText string) { c.out = reply.Error(c.out, errorText) }

// bulks appends a bulk string for each text.
func (c *conn) bulks(texts ...string) {
	for _, text := range texts {
		c.out = reply.BulkString(c.out, text)
	}
}

func (c *conn) full() bool {
	steps := len(c.gaps)
	return steps >= maxRequestSteps || c.request.Size() >= maxRequestBytes || len(c.out) >= maxLocalReplyBytes ||
		steps >= maxRequestStepsTight && c.server.replyPool.Tight()
}

// submit ends the request and answers everything so far.
func (c *conn) submit() {
	c.execute()
	// A client that saw the errors would send new commands, which would be taken for part of the failed pipeline.
	if !c.failing() || len(c.out) >= maxLocalReplyBytes {
		c.flush()
	}
}

// execute runs the request, if it has any steps, and fills the gaps in out.
func (c *conn) execute() {
	if len(c.gaps) > 0 {
		c.runSteps()
		c.gaps = c.gaps[:0]
		c.request.Reset()
	}
	for _, watch := range c.endedWatches {
		c.server.config.Backend.Release(watch)
	}
	c.executedWatches, c.endedWatches = c.executedWatches[:0], c.endedWatches[:0]
	if c.executedBytes > 0 {
		c.executedBytes = 0
		c.transaction.lease.Resize(c.transaction.bytes())
	}
}

func (c *conn) runSteps() {
	c.request.Protocol, c.request.Admin = c.protocol, c.isAdmin()
	who := c.actor()
	c.request.User, c.request.UserID, c.request.ClientAddr = who.User, who.UserID, who.Addr
	c.request.Level = c.server.levels.level()
	large := c.request.Size() > keptRoundBytes
	merged, gaps, copied := c.spare[:0], c.gaps, 0
	for {
		ran, replies := c.attempt()
		if len(c.out) == 0 {
			merged = append(merged, replies...)
		} else {
			for _, gap := range gaps[:ran] {
				var next []byte
				next, replies = reply.Cut(replies)
				merged, copied = append(append(merged, c.out[copied:gap]...), next...), gap
			}
		}
		if gaps = gaps[ran:]; len(gaps) == 0 {
			break
		}
		// The entry's budget ran out. What did run is answered now, so that neither time nor memory adds up.
		merged = c.send(merged)
		if c.closing {
			c.abandonWatches()
			copied = len(c.out)
			break
		}
		c.request.Skip(ran)
	}
	c.out, c.spare = append(merged, c.out[copied:]...), recycle(c.out)
	if large {
		c.request = fsm.Request{}
	}
}

// attempt hands the request to the backend once. If that fails, each step's reply is the error.
func (c *conn) attempt() (ran int, replies []byte) {
	c.request.DB = c.db
	start := time.Now()
	deadline := start.Add(c.server.config.RequestTimeout)
	response, err := c.server.config.Backend.Execute(&c.request, deadline)
	if err != nil {
		response = c.failRequest(err, deadline)
	}
	c.server.metrics.latency.Observe(time.Since(start).Seconds())
	c.db = response.DB
	if c.account.user != nil {
		c.noteDenials(response.Replies)
	}
	return response.Ran, c.affordable(response.Replies) // before they are copied
}

// abandonWatches releases the watches of EXECs that may not have run.
func (c *conn) abandonWatches() { c.endedWatches = append(c.endedWatches, c.executedWatches...) }

// flush writes out, which must have no gaps.
func (c *conn) flush() {
	replies := c.out
	c.out = nil // so that a large buffer is not held while send waits
	c.out = c.send(replies)
}

// send writes whole replies and returns the emptied buffer. It waits while the client is far behind.
func (c *conn) send(replies []byte) []byte {
	if len(replies) == 0 || c.cutOff {
		c.outLease.Resize(0)
		return recycle(replies)
	}
	replies = c.affordable(replies)
	c.server.metrics.countErrors(replies)
	_, err := c.stream.Write(replies)
	c.outLease.Resize(0)
	replies = recycle(replies)
	if err != nil {
		c.closing, c.cutOff = true, true
	} else if !c.socket.AwaitRoom(maxUnreadBytes) {
		c.dismiss(errUnread)
	}
	return replies
}

// affordable gives replies as they are if the node has room to hold them unread, and else with an error for each long one.
func (c *conn) affordable(replies []byte) (kept []byte) {
	if c.outLease.Resize(len(replies)) {
		return replies
	}
	for len(replies) > 0 {
		var next []byte
		if next, replies = reply.Cut(replies); len(next) > 2*len(errReplyDropped) {
			kept = reply.Error(kept, errReplyDropped)
		} else {
			kept = append(kept, next...)
		}
	}
	return kept
}

func recycle(buffer []byte) []byte {
	if cap(buffer) > keptRoundBytes {
		return nil
	}
	return buffer[:0]
}
