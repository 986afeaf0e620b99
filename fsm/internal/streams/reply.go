package streams

import (
	"slices"

	"tally/fsm/internal/journal"
	"tally/internal/reply"
)

const (
	noCount = -1

	maxReplyBytes = 32 << 20

	errReplyTooLarge refusal = "ERR the reply would pass the limit of 32 MiB; read in smaller pages with COUNT"
	errNoRoom        refusal = "ERR this node is short of memory for replies; read again, or with a lower COUNT"
)

// A Reply is where a query's answer goes.
type Reply struct {
	Out      []byte
	Protocol reply.Protocol
	// Reserve reports whether Out may grow to that size.
	Reserve func(bytes int) bool

	start int // of this reply in Out
}

// entries appends an array of the records that walk visits. It is whole or refused, since a client takes
// a range with fewer than count records for the last.
func (r *Reply) entries(count int64, walk func(journal.Visitor) error) error {
	_, err := r.page(count, false, walk)
	return err
}

// page is entries for a reader that always reads on. If mayCut is set, the array ends early where the reply
// would pass its limit. Only the first array of a reply is sure to have room for a record.
func (r *Reply) page(count int64, mayCut bool, walk func(journal.Visitor) error) (added int, err error) {
	if count == 0 {
		r.Out = r.Protocol.NullArray(r.Out)
		return 0, nil
	}
	var refused error
	first := len(r.Out)
	err = walk(func(id journal.ID, record *journal.Record) bool {
		before := len(r.Out)
		switch r.Out = appendEntry(r.Out, id, record); {
		case len(r.Out)-r.start > maxReplyBytes && before-r.start > maxReplyBytes/2 && mayCut:
			r.Out = r.Out[:before]
			return false
		case len(r.Out)-r.start > maxReplyBytes && !mayCut:
			refused = errReplyTooLarge
		case !r.Reserve(len(r.Out)):
			refused = errNoRoom
		}
		added++
		return refused == nil && int64(added) != count
	})
	if err != nil {
		return 0, err
	}
	r.Out = slices.Insert(r.Out, first, reply.Array(nil, added)...)
	return added, refused
}

func appendEntry(out []byte, id journal.ID, record *journal.Record) []byte {
	var digits [41]byte
	fields := 0
	for range record.Fields {
		fields++
	}
	out = reply.Array(reply.Bulk(reply.Array(out, 2), id.Append(digits[:0])), 2*fields)
	for name, value := range record.Fields {
		out = reply.Bulk(reply.BulkString(out, name), value)
	}
	return out
}
