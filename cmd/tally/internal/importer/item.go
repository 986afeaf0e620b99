package importer

import "slices"

const (
	// maxPayloadBytes leaves room for framing below Tally's 16 MiB for a command or a transaction.
	maxPayloadBytes = 16<<20 - 4<<10
	// maxAtomicFields keeps one atomic read of a key, with its fields' deadlines, within the client's limit on a reply.
	maxAtomicFields = 2_000_000
	// chunkBytes is the aim for one round trip: no log entry of an import holds up other clients for long.
	chunkBytes = 4 << 20
	// assumedFieldBytes stands in for the size of a field that has not been read yet.
	assumedFieldBytes = 256
)

// An item is one key on its way.
type item struct {
	db      int
	key     string
	kind    string  // as TYPE names it
	length  int64   // a string's bytes, or else its fields, when it was surveyed
	outcome Outcome // while it is pending, the content below is whole or not yet read

	deadlineMs int64 // 0: none
	sealed     bool  // only from a backup, where its kind may also be none
	value      string
	fields     []field
}

// A field is that of a hash, a set's member (name), a sorted set's member and score, or a list's element (value).
type field struct {
	name, value string
	deadlineMs  int64 // 0: none
}

// hasMembers holds for the types that came with feature level 2.
func (it *item) hasMembers() bool {
	return it.kind == typeList || it.kind == typeSet || it.kind == typeSortedSet
}

// sizeBytes is at least what the field adds to a transaction.
func (f field) sizeBytes() int {
	size := len(f.name) + len(f.value) + 32
	if f.deadlineMs != 0 {
		size += len(f.name) + 192
	}
	return size
}

// fits reports whether every command that stores the item is within Tally's limits.
func (it *item) fits() bool {
	if it.kind == typeString {
		return len(it.key)+len(it.value) <= maxPayloadBytes
	}
	return !slices.ContainsFunc(it.fields, func(f field) bool {
		return len(it.key)+max(f.sizeBytes(), chunkBytes) > maxPayloadBytes
	})
}

// split makes groups that are cheap to hold in memory.
func split(items []*item) [][]*item {
	return chunks(items, func(it *item) int {
		if it.kind != typeString {
			return len(it.key) + int(it.length)*assumedFieldBytes
		}
		return len(it.key) + int(it.length)
	})
}

// chunks cuts a list into runs of at most chunkBytes. An element larger than that stands alone.
func chunks[T any](list []T, sizeBytes func(T) int) [][]T {
	var runs [][]T
	start, total := 0, 0
	for i, element := range list {
		size := sizeBytes(element)
		if total += size; total > chunkBytes && i > start {
			runs = append(runs, list[start:i])
			start, total = i, size
		}
	}
	if start < len(list) {
		runs = append(runs, list[start:])
	}
	return runs
}

func with(outcome Outcome, items []*item) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.outcome != outcome })
}
