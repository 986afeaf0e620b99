package keyspace

// Kind is the type of a key's value.
type Kind uint8

// The kinds. Each but Missing has a valueType. Snapshots hold these numbers.
const (
	Missing Kind = iota
	String
	Hash
	Set
	SortedSet
	List

	kindCount
)

// A valueType is all that the keyspace needs to know of one kind of value. A string or a packed value lies in its
// key's record. Anything else is a collection, to which the record points.
type valueType interface {
	// name is what TYPE replies.
	name() string
	// size is what a copy has to pass over and to store.
	size(v *Value) (items int, storedBytes int64)
	// copyTo gives a key the value and the deadlines that v shows.
	copyTo(w *Writer, v *Value)
	// write hands a key to a snapshot, dead or alive.
	write(e *encoder, key record) (more bool)
	// rows visits what an export shows of v, given a row that describes its key.
	rows(v Value, row Item, visit func(Item) (more bool)) (more bool)
}

var valueTypes = [kindCount]valueType{String: stringType{}, Hash: hashType{}, Set: memberType{setForms{}}, SortedSet: memberType{sortedSetForms{}}, List: memberType{listForms{}}}

// String gives the name that TYPE replies with.
func (k Kind) String() string {
	if k == Missing {
		return "none"
	}
	return valueTypes[k].name()
}

// Value is what a key holds. It is valid until the next write to its database.
type Value struct {
	Kind       Kind
	suspended  bool   // under a sealed prefix, so that it shows no deadline
	Text       []byte // a string's, or a packed value's bytes; not to be changed
	DeadlineMs int64

	collection *collection
	seed       *Seed
	clockMs    int64 // by which its fields are alive or dead
}

// Size is what a copy of the value has to pass over and to store.
func (v *Value) Size() (items int, storedBytes int64) {
	if v.Kind == Missing {
		return 0, 0
	}
	return valueTypes[v.Kind].size(v)
}

// shown gives a deadline of the key or of a field as commands see it.
func (v *Value) shown(deadlineMs int64) int64 {
	if v.suspended {
		return Never
	}
	return deadlineMs
}

// value gives what a key's record holds by a clock.
func (r *record) value(seed *Seed, clockMs int64, suspended bool) Value {
	if Passed(r.deadlineMs, clockMs) {
		return Value{}
	}
	v := Value{Kind: r.kind(), suspended: suspended, Text: r.body, DeadlineMs: r.deadlineMs}
	if c := r.collection; c != nil {
		v = Value{Kind: c.kind, suspended: suspended, DeadlineMs: c.deadlineMs, collection: c, seed: seed, clockMs: clockMs}
	}
	v.DeadlineMs = v.shown(v.DeadlineMs)
	return v
}

func (r *record) kind() Kind {
	switch {
	case r.collection != nil:
		return r.collection.kind
	case r.packed:
		return Kind(r.body[0])
	}
	return String
}

// expires reports whether a key or any of its fields has a deadline.
func (r *record) expires() bool {
	return r.deadlineMs != Never || r.collection != nil && r.collection.bookedDeadlineMs != Never
}
