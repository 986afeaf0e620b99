package fsm

import (
	"tally/fsm/internal/streams"
	"tally/internal/actor"
	"tally/internal/reply"
)

// A Reader is the connection that a JournalRead comes from.
type Reader struct {
	DB       int
	Protocol reply.Protocol
	Actor    actor.Actor
}

// A JournalRead is one XLEN, XRANGE, XREVRANGE, XREAD or HISTORY. It takes no log entry: a View answers it.
type JournalRead struct {
	reader Reader
	name   string // of the command
	query  streams.Query
	follow *streams.FollowQuery // nil unless the query is an XREAD
}

// A JournalEnd is where a journal ended in some view.
type JournalEnd = streams.End

// ParseJournalRead reads one of those commands, which has passed Check. It keeps nothing of args.
func ParseJournalRead(args [][]byte, reader Reader) (read *JournalRead, errorText string) {
	query, err := streams.Parse(args)
	if err != nil {
		return nil, err.Error()
	}
	follow, _ := query.(*streams.FollowQuery)
	return &JournalRead{reader: reader, name: string(args[0]), query: query, follow: follow}, ""
}

// Answer appends the reply, which may be an error reply. It asks reserve whether out may grow to a size.
// An error means that the ledger can't be read.
func (r *JournalRead) Answer(view *View, out []byte, reserve func(bytes int) bool) ([]byte, error) {
	from := streams.Source{
		Ledger: view.ledger, Journals: &view.journals, DB: r.reader.DB,
		MayRead: func(keys []byte, isPrefix bool) error { return r.mayRead(view, keys, isPrefix) },
	}
	to := streams.Reply{Out: out, Protocol: r.reader.Protocol, Reserve: reserve}
	err := streams.Answer(r.query, from, &to)
	return to.Out, err
}

// mayRead gives the error reply for a reader that may not see a key, or all keys with a journal's prefix.
// Each Answer asks anew.
func (r *JournalRead) mayRead(view *View, keys []byte, isPrefix bool) error {
	rights := rightsOf(r.reader.Actor, view.users)
	if err := rights.MayRun(r.name); err != nil {
		return err
	}
	if isPrefix && !rights.MayReadAll(keys) || !isPrefix && !rights.MayRead(keys) {
		return rights.refuse(Denial{Reason: DeniedKey})
	}
	return nil
}

// Awaited is empty unless the read is an XREAD with BLOCK whose last answer had no record.
// That is to be answered again once one of these ends has moved.
func (r *JournalRead) Awaited() []JournalEnd {
	if r.follow == nil || !r.follow.Blocks {
		return nil
	}
	return r.follow.Ends
}

// BlockMs is how long a read with Awaited ends may wait, or 0 for ever.
func (r *JournalRead) BlockMs() int64 { return r.follow.BlockMs }

// Moved reports whether a journal no longer ends there: it has a new record, or is gone.
func (m *Machine) Moved(end JournalEnd) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return end.Moved(m.keyspace.Journals())
}
