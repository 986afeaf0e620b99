package receipts

import (
	"math"

	"tally/internal/wire"
)

// DigestBytes is the length of a Receipt's Digest.
const DigestBytes = 16

// MaxIDBytes is the length of the longest ID.
const MaxIDBytes = 256

// Receipt is what is remembered under a ONCE ID.
type Receipt struct {
	Timed      bool // false for an ID that was stored at level 1
	TimeMs     int64
	DeadlineMs int64 // the ID is alive up to and including it
	OfText     bool  // Digest is of the text after AS, and not of the command
	Digest     [DigestBytes]byte
	Reply      []byte // in RESP3, or empty if it was too large; valid until the next write
}

// A stored receipt is its deadline, a byte of these flags, the time if it has one, the digest and the reply.
const (
	flagTimed byte = 1 << iota
	flagOfText

	flagsEnd
)

func (r *Receipt) append(out []byte) []byte {
	var flags byte
	if r.OfText {
		flags = flagOfText
	}
	out = wire.AppendUint(out, uint64(r.DeadlineMs))
	if r.Timed {
		out = wire.AppendInt(append(out, flags|flagTimed), r.TimeMs)
	} else {
		out = append(out, flags)
	}
	return append(append(out, r.Digest[:]...), r.Reply...)
}

func parseReceipt(stored []byte) (r Receipt, ok bool) {
	in := wire.NewReader(stored)
	r.DeadlineMs = readPositive(in)
	flags := in.Byte()
	if r.Timed, r.OfText = flags&flagTimed != 0, flags&flagOfText != 0; r.Timed {
		r.TimeMs = in.Int()
	}
	copy(r.Digest[:], in.Fixed(DigestBytes))
	r.Reply = in.Rest()
	return r, in.Err() == nil && flags < flagsEnd
}

// leadingNumber gives a stored receipt's deadline, or a cohort's size.
func leadingNumber(stored []byte) (number int64, ok bool) {
	in := wire.NewReader(stored)
	number = readPositive(in)
	return number, in.Err() == nil
}

func readPositive(in *wire.Reader) int64 {
	number := in.Uint()
	if number == 0 || number > math.MaxInt64 {
		in.Fail()
	}
	return int64(number)
}
