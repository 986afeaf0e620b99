package journal

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

const idBytes = 16

// ID is a record's place in its journal, as in a Redis stream: the time of the change, and a number within that time.
type ID struct{ Ms, Seq uint64 }

// MaxID comes after the ID of any record.
func MaxID() ID { return ID{math.MaxUint64, math.MaxUint64} }

// Compare orders IDs.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Ms, other.Ms), cmp.Compare(id.Seq, other.Seq))
}

// Before reports whether id is the lesser.
func (id ID) Before(other ID) bool { return id.Compare(other) < 0 }

// Next is the least greater ID. MaxID is its own.
func (id ID) Next() ID {
	switch {
	case id.Seq < math.MaxUint64:
		id.Seq++
	case id.Ms < math.MaxUint64:
		id = ID{Ms: id.Ms + 1}
	}
	return id
}

// Append appends "ms-seq".
func (id ID) Append(out []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(out, id.Ms, 10), '-'), id.Seq, 10)
}

func (id ID) String() string { return string(id.Append(nil)) }

func later(a, b ID) ID {
	if a.Before(b) {
		return b
	}
	return a
}

func firstAt(timeMs int64) ID { return ID{Ms: uint64(max(timeMs, 0))} }

func (id ID) appendOrdered(out []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out, id.Ms), id.Seq)
}

// idOf reads the ID that ends a key of the ledger.
func idOf(key []byte) ID {
	ordered := key[len(key)-idBytes:]
	return ID{binary.BigEndian.Uint64(ordered), binary.BigEndian.Uint64(ordered[8:])}
}
