package command

import (
	"cmp"
	"iter"
	"net/netip"

	"tally/fsm/internal/acl"
	"tally/fsm/internal/audit"
	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/script"
	"tally/internal/reply"
)

// Entry is what the commands of one log entry know of it.
type Entry struct {
	Keyspace       *keyspace.Keyspace
	Scripts        *ScriptCache
	Users          *acl.Users
	Index          uint64
	Rules          *Rules
	MaxMemoryBytes uint64 // 0 for no limit
	DiskLow        bool
}

// Session is the state of the connection that a request came from.
type Session struct {
	DB         int
	Protocol   reply.Protocol
	Admin      bool
	User       []byte         // empty for DefaultUser
	UserID     uint64         // 0 unless User is an ACL user
	ClientAddr netip.AddrPort // zero if it is not known
}

// DefaultUser is the user of a connection that has named no other, and of every request at level 1.
const DefaultUser = "default"

func (s *Session) userName() string { return cmp.Or(string(s.User), DefaultUser) }

// Counters count events in this process. They are not replicated.
type Counters struct{ OnceRepeats, OnceConflicts, Panics uint64 }

// entryLookups ends an entry as entryWork does. A look-up may wait for the disk.
const entryLookups = 2048

// Executor runs the steps of one entry after another, and gathers their replies.
type Executor struct {
	Counters Counters

	entry    Entry
	user     *acl.User      // of the request, if that is an ACL user
	audited  []audit.Record // in this entry
	runner   *script.Runner
	shortage error // why the data may not grow; settled before each step, and never inside one
	limitMet error // the last limit that a command has met; ATOMIC and AMEND clear it and look for it
	causes   causes

	work          int64 // done in this entry
	ledgerLookups int   // for ONCE IDs, in this entry
	allowance     int64 // what the step may still spend on work that the size of its arguments does not bound

	// A script cannot call a script, nor ONCE a ONCE, nor ATOMIC an ATOMIC, nor AMEND an AMEND,
	// so no more calls than these are ever under way.
	step, underOnce, underAtomic, underAmend, underScript call
	scratch                                               []byte
}

// NewExecutor gives an Executor, for one goroutine at a time.
func NewExecutor() *Executor { return &Executor{runner: script.NewRunner()} }

// Begin starts an entry, with a full budget and no replies.
func (e *Executor) Begin(entry Entry) {
	e.entry, e.work, e.ledgerLookups = entry, 0, 0
	e.step = call{Executor: e, out: e.step.out[:0]}
}

// End lets go of the entry and the keyspace, and of buffers that have grown large.
func (e *Executor) End() {
	e.user, e.audited = nil, nil
	e.entry, e.step = Entry{}, call{out: emptied(e.step.out)}
	e.underOnce, e.underScript, e.scratch = call{out: emptied(e.underOnce.out)}, call{}, emptied(e.scratch)
	e.underAtomic, e.underAmend = call{out: emptied(e.underAtomic.out)}, call{out: emptied(e.underAmend.out)}
	e.causes.onceID = nil
}

// emptied keeps a buffer for reuse unless it is large.
func emptied(buffer []byte) []byte {
	if cap(buffer) > maxKeptBufferBytes {
		return nil
	}
	return buffer[:0]
}

// Serve makes the steps that follow run for a connection.
func (e *Executor) Serve(session Session) {
	e.step.Session, e.user = session, nil
	if session.UserID != 0 {
		e.findUser()
	}
}

// SelectedDB is the connection's database, which a step may have changed.
func (e *Executor) SelectedDB() int { return e.step.DB }

// Replies gives the replies of the entry so far. They are valid until End or the next Begin.
func (e *Executor) Replies() []byte { return e.step.out }

// Spent reports whether the entry has used its budget, so that no further step should start.
func (e *Executor) Spent() bool {
	return e.work >= entryWork || len(e.step.out) >= entryReplyBytes || e.ledgerLookups >= entryLookups
}

// Command runs one command as a step.
func (e *Executor) Command(args [][]byte) {
	c, mark := e.beginStep()
	if len(args) <= 1 && c.answerQuery(args) {
		return
	}
	c.dispatch(args)
	c.limitReply(mark)
}

// Watch runs a WATCH as a step.
func (e *Executor) Watch(id keyspace.WatchID, keys [][]byte) {
	c, _ := e.beginStep()
	c.chargeArguments(keys)
	err := c.authorizeStep("watch", keys)
	if err == nil {
		err = c.db().Watch(id, keys, c.entry.Rules.watchesNames)
	}
	if err != nil {
		c.out = reply.Error(c.out, err.Error())
	} else {
		c.ok()
	}
}

// Transaction runs an EXEC as a step. It ranges over commands twice: nothing runs unless all may.
// Once begun it runs to its end, as in Redis, though single commands may fail.
func (e *Executor) Transaction(commands iter.Seq[[][]byte], count int, watchHeld bool) {
	c, mark := e.beginStep()
	e.charge(commandWork + int64(count))
	if err := c.admitTransaction(commands); err != nil {
		c.out = reply.Error(c.out, "EXECABORT Transaction discarded because of: "+err.Error())
		return
	}
	e.shortage = nil // an admitted transaction is not stopped halfway for want of room
	if !watchHeld {
		c.out = c.Protocol.NullArray(c.out)
		return
	}
	c.array(count)
	for args := range commands {
		c.dispatch(args)
	}
	c.limitReply(mark)
}

// admitTransaction checks each command against the database that it will run in.
func (c *call) admitTransaction(commands iter.Seq[[][]byte]) error {
	if err := c.authorizeStep("exec", nil); err != nil {
		return err
	}
	probe := *c
	for args := range commands {
		cmd, err := probe.admit(args)
		switch {
		case err != nil:
			return err
		case c.shortage != nil && (cmd.has(mayWrite) || probe.wouldGrow(cmd, args)):
			return c.shortage
		case cmd.name == "select":
			if db, err := parseDB(args[1]); err == nil {
				probe.DB = db
			}
		}
	}
	return nil
}

func (e *Executor) beginStep() (*call, mark) {
	e.allowance, e.shortage = stepWork, nil
	if e.entry.DiskLow {
		e.shortage = errDiskLow
	} else if e.entry.MaxMemoryBytes > 0 && e.entry.Keyspace.MemoryBytes() > e.entry.MaxMemoryBytes {
		e.shortage = errMemoryFull
	}
	return &e.step, e.step.beginReply()
}
