package journal

import (
	"strconv"

	"tally/internal/wire"
)

// Op is the kind of change that a record tells of.
type Op uint8

// The ops. Their numbers are stored.
const (
	OpSet Op = iota
	OpDel
	OpExpired
	OpDeadline
	OpSeal
	OpUnseal

	opCount
)

func (o Op) String() string {
	return [opCount]string{"set", "del", "expired", "deadline", "seal", "unseal"}[o]
}

// Record is one change. A nil slice does not apply, which is not the same as an empty one.
type Record struct {
	Op                 Op
	Key, Field, Prefix []byte
	Old, New           []byte // for OpDeadline, deadlines in decimal
	Type               []byte
	DeadlineMs         int64 // 0 for none
	By                 []byte
	Cause
}

// Cause is what made a change. Expiry has none.
type Cause struct{ Command, User, Once, Reason []byte }

const (
	textCount      = 11
	textsToType    = 6 // the deadline is shown after these
	hasDeadlineBit = 1 << textCount
)

var textNames = [textCount]string{"key", "field", "prefix", "old", "new", "type", "by", "command", "user", "once", "reason"}

func (r *Record) texts() [textCount]*[]byte {
	return [...]*[]byte{&r.Key, &r.Field, &r.Prefix, &r.Old, &r.New, &r.Type, &r.By, &r.Command, &r.User, &r.Once, &r.Reason}
}

// Fields yields the names and values of the stream entry that shows the record.
func (r *Record) Fields(yield func(name string, value []byte) bool) {
	more := yield("op", []byte(r.Op.String()))
	for i, text := range r.texts() {
		if i == textsToType && r.DeadlineMs != 0 {
			more = more && yield("deadline", strconv.AppendInt(nil, r.DeadlineMs, 10))
		}
		if *text != nil {
			more = more && yield(textNames[i], *text)
		}
	}
}

// Append appends the record's stored form.
func (r *Record) Append(out []byte) []byte {
	texts, present := r.texts(), uint64(0)
	for i, text := range &texts {
		if *text != nil {
			present |= 1 << i
		}
	}
	if out = append(out, byte(r.Op)); r.DeadlineMs == 0 {
		out = wire.AppendUint(out, present)
	} else {
		out = wire.AppendUint(wire.AppendUint(out, present|hasDeadlineBit), uint64(r.DeadlineMs))
	}
	for _, text := range &texts {
		if *text != nil {
			out = wire.AppendBytes(out, *text)
		}
	}
	return out
}

// Parse reads what Append wrote. The record then refers to those bytes.
func (r *Record) Parse(encoded []byte) error {
	in := wire.NewReader(encoded)
	*r = Record{Op: Op(in.Below(int(opCount)))}
	present := in.Below(2 * hasDeadlineBit)
	if present&hasDeadlineBit != 0 {
		if r.DeadlineMs = int64(in.Uint()); r.DeadlineMs <= 0 {
			in.Fail()
		}
	}
	for i, text := range r.texts() {
		if present&(1<<i) != 0 {
			*text = Present(in.Bytes())
		}
	}
	if (r.Key == nil) == (r.Prefix == nil) {
		in.Fail()
	}
	return in.Finish()
}

// Present keeps an empty text from being taken for one that does not apply.
func Present(text []byte) []byte {
	if text == nil {
		return []byte{}
	}
	return text
}
