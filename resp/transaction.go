package resp

import (
	"bytes"

	"tally/fsm"
	"tally/internal/reply"
	"tally/resp/internal/budget"
	"tally/resp/internal/frame"
)

const (
	freeTransactionBytes = 4 << 10
	heldArgumentBytes    = 64 // what a queued local command takes for each argument, beside its text

	errLargeTransaction = "ERR the limit for one transaction is 16 MiB and 1048576 arguments; EXEC will discard it"
	errNoMemoryToQueue  = "ERR this node's limit of 128 MiB for large commands and queued transactions is used up; " +
		"EXEC will discard this one, send it again"
)

// A transaction is the state between MULTI and EXEC. It reaches the backend whole, as one step, or not at all.
type transaction struct {
	open       bool
	aborted    bool // EXEC will refuse it; nothing is kept
	commands   fsm.Transaction
	locals     []queuedLocal
	localBytes int
	arguments  int
	lease      budget.Lease
}

// A queuedLocal runs on this node once the rest of its transaction has.
type queuedLocal struct {
	after int // the number of replicated commands ahead of it
	run   func(c *conn, args [][]byte)
	args  [][]byte
}

func (t *transaction) bytes() int { return t.commands.Size() + t.localBytes }

// A watch names the connection's watched keys, which the state machine holds.
type watch struct {
	id       uint64 // 0 if there are none
	commands int    // WATCHes sent, failed ones too: EXEC aborts unless all took effect
}

func (c *conn) multi([][]byte) {
	if c.transaction.open {
		c.fail("ERR MULTI calls can not be nested")
		return
	}
	c.transaction.open, c.transaction.aborted = true, c.failing()
	c.ok()
}

func (c *conn) queue(cmd *command, args [][]byte) {
	t := &c.transaction
	isLocal := cmd.run != nil && !cmd.is(replicated)
	if !t.aborted {
		if errorText := c.reserve(args, isLocal); errorText != "" {
			c.reject(cmd, errorText)
			return
		}
	}
	switch {
	case t.aborted:
	case isLocal:
		queued := queuedLocal{after: t.commands.Len(), run: cmd.run}
		for _, arg := range args {
			queued.args = append(queued.args, bytes.Clone(arg))
			t.localBytes += len(arg) + heldArgumentBytes
		}
		t.locals = append(t.locals, queued)
	default:
		t.commands.Add(args)
	}
	c.out = reply.Status(c.out, "QUEUED")
}

// reserve checks that the transaction has room for a command, and takes the memory for it.
func (c *conn) reserve(args [][]byte, isLocal bool) (errorText string) {
	t := &c.transaction
	size := 0
	for _, arg := range args {
		size += len(arg) + 1
	}
	if isLocal {
		size += len(args) * heldArgumentBytes
	}
	if t.arguments += len(args); t.arguments > frame.MaxArguments || t.bytes()+size > frame.MaxCommandBytes {
		return errLargeTransaction
	}
	if t.lease.Resize(c.executedBytes + t.bytes() + size) {
		return ""
	}
	c.submit() // which frees what earlier transactions hold
	if t.aborted || t.lease.Resize(t.bytes()+size) {
		return ""
	}
	return errNoMemoryToQueue
}

func (c *conn) abortTransaction() {
	c.endTransaction()
	c.transaction.open, c.transaction.aborted = true, true
}

func (c *conn) endTransaction() {
	t := &c.transaction
	if t.commands.Size() > freeTransactionBytes {
		t.commands = fsm.Transaction{}
	}
	t.commands.Reset()
	*t = transaction{commands: t.commands, lease: t.lease}
	if c.round == nil || c.executedBytes == 0 {
		t.lease.Resize(0)
	}
}

func (c *conn) discard([][]byte) {
	if !c.transaction.open {
		c.fail("ERR DISCARD without MULTI")
		return
	}
	c.endTransaction()
	c.endWatch()
	c.ok()
}

func (c *conn) exec([][]byte) {
	t := &c.transaction
	if len(t.locals) > 0 {
		c.submit() // the replies of locals are put into one that stands alone
	}
	switch {
	case !t.open:
		c.fail("ERR EXEC without MULTI")
		return
	case c.closing:
	case c.failing():
		c.fail(errBehindFailure)
	case t.aborted:
		c.fail("EXECABORT Transaction discarded because of previous errors.")
	default:
		c.addTransaction()
		return
	}
	c.endTransaction()
	c.endWatch()
}

func (c *conn) addTransaction() {
	t := &c.transaction
	c.request.AddTransaction(&t.commands, c.watch.id, c.watch.commands)
	c.step()
	if c.watch.id != 0 {
		c.executedWatches = append(c.executedWatches, c.watch.id)
	}
	c.watch = watch{}
	c.executedBytes += t.bytes()
	queued := t.locals
	c.endTransaction()
	if len(queued) > 0 {
		c.execute()
		c.weaveIn(queued)
	}
}

// weaveIn runs a transaction's local commands, and puts their replies into EXEC's, which is all of out.
func (c *conn) weaveIn(queued []queuedLocal) {
	head, rest := reply.Next(c.out)
	if head.Kind != reply.KindArray {
		return
	}
	c.out = reply.Array(nil, int(head.Int)+len(queued))
	copied := 0
	for _, command := range queued {
		for ; copied < command.after; copied++ {
			var next []byte
			next, rest = reply.Cut(rest)
			c.out = append(c.out, next...)
		}
		if len(c.out) > frame.MaxCommandBytes {
			c.fail("ERR not run: the transaction's reply is past 16 MiB")
		} else if errorText := c.judgeQueued(command.args); errorText != "" {
			c.fail(errorText)
		} else {
			command.run(c, command.args)
		}
	}
	c.out = append(c.out, rest...)
}

func (c *conn) watchKeys(args [][]byte) {
	if c.transaction.open {
		c.fail("ERR WATCH inside MULTI is not allowed")
		return
	}
	if c.watch.id == 0 {
		c.watch.id = c.server.lastWatch.Add(1)
	}
	c.watch.commands++
	if c.failing() {
		c.fail(errBehindFailure)
		return
	}
	c.request.AddWatch(c.watch.id, args[1:])
	c.step()
}

func (c *conn) unwatch([][]byte) {
	c.endWatch()
	c.ok()
}

func (c *conn) endWatch() {
	if c.watch.id != 0 {
		c.endedWatches = append(c.endedWatches, c.watch.id)
	}
	c.watch = watch{}
}
