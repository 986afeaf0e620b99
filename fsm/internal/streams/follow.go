package streams

import (
	"fmt"
	"slices"

	"tally/fsm/internal/journal"
	"tally/internal/reply"
)

// A FollowQuery is an XREAD. While it finds nothing, it can be answered again from later sources.
type FollowQuery struct {
	Blocks  bool
	BlockMs int64 // 0 for ever
	// Ends is where each journal ended, if the last answer found nothing. Otherwise it is nil.
	Ends []End

	count   int64
	cursors []cursor
}

// An End is where a journal ended at some time.
type End struct {
	db   int
	name string
	last journal.ID
}

// Moved reports whether the journal has changed for a reader since then.
func (e End) Moved(journals *journal.Set) bool {
	j := journals.Named(e.db, []byte(e.name))
	return j == nil || j.Last != e.last
}

type start uint8

const (
	afterSeen   start = iota
	afterNewest       // "$"
	atNewest          // "+"
)

// A cursor is a reader's place in one journal. Its first read turns any start into afterSeen.
type cursor struct {
	name  []byte
	start start
	seen  journal.ID
}

func (q *FollowQuery) answer(from Source, to *Reply) error {
	q.Ends = nil
	var ends []End
	for i := range q.cursors {
		c, before := &q.cursors[i], len(to.Out)
		j, err := from.named(c.name)
		if err != nil {
			return err
		}
		if to.Protocol == reply.RESP2 {
			to.Out = reply.Array(to.Out, 2)
		}
		to.Out = reply.Bulk(to.Out, c.name)
		added, err := to.page(q.count, q.count != noCount, func(visit journal.Visitor) error { return c.read(from, j, visit) })
		if err != nil {
			return err
		}
		if added == 0 {
			to.Out, ends = to.Out[:before], append(ends, End{from.DB, string(c.name), j.Last})
		}
	}
	switch found := len(q.cursors) - len(ends); {
	case found == 0:
		to.Out, q.Ends = to.Protocol.NullArray(to.Out), ends
	case to.Protocol == reply.RESP2:
		to.Out = slices.Insert(to.Out, to.start, reply.Array(nil, found)...)
	default:
		to.Out = slices.Insert(to.Out, to.start, to.Protocol.Map(nil, found)...)
	}
	return nil
}

// read visits the records that follow without a gap. If there are none, the cursor moves to the journal's end.
func (c *cursor) read(from Source, j *journal.Journal, visit journal.Visitor) error {
	if start := c.start; start != afterSeen {
		if c.start, c.seen = afterSeen, j.Last; start == afterNewest {
			return nil
		}
		return j.Range(from.Ledger, journal.Span{To: j.Last, Reverse: true}, func(id journal.ID, r *journal.Record) bool {
			visit(id, r)
			return false
		})
	}
	for found := false; c.seen.Before(j.Last); {
		until, lost := j.Follow(c.seen)
		if lost {
			return refusal(fmt.Sprintf("TRIMMED records after %s are gone from the journal '%s'; it goes on after %s", c.seen, c.name, until))
		}
		err := j.Range(from.Ledger, journal.Span{From: c.seen.Next(), To: until}, func(id journal.ID, r *journal.Record) bool {
			found = true
			return visit(id, r)
		})
		if err != nil || found {
			return err
		}
		c.seen = until
	}
	return nil
}
