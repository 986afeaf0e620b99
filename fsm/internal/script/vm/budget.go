package vm

import (
	"fmt"
	"strings"
	"time"
)

// MaxAllocatedBytes bounds what one run allocates in all. Nothing is given back: when garbage is
// collected differs from node to node.
const MaxAllocatedBytes = 64 << 20

// Prices in instructions. They keep the dearest way to spend a budget within a small multiple of the
// cheapest. Like the sizes below they decide results, so old log entries replay right only while they stay.
const (
	builtinWork   = 1
	errorWork     = 100
	vmErrorWork   = maxFrames / 10 // gopher-lua walks every frame when it raises an error
	overflowWork  = 100_000        // the stacks are built anew
	valuesPerWork = 4              // values copied or skipped
	bytesPerWork  = 64             // bytes copied, compared or hashed
)

// Sizes in bytes: constants near what Go takes, never measured.
const (
	valueBytes   = 16
	stringBytes  = 16
	tableBytes   = 80
	entryBytes   = 2 * valueBytes
	indexBytes   = 48 // one key in a table's index
	closureBytes = 64
	upvalueBytes = 64
	cellBytes    = 128
)

// Spend charges work, in instructions, and stops the run when the budget is gone.
func (t *Thread) Spend(work int) {
	if t.workLeft -= int64(work); t.workLeft < 0 {
		t.stopForWork()
	}
}

// SpendValues charges for copying or skipping n values.
func (t *Thread) SpendValues(n int) { t.Spend(n / valuesPerWork) }

// SpendBytes charges for copying, comparing or hashing n bytes.
func (t *Thread) SpendBytes(n int) { t.Spend(n / bytesPerWork) }

// Allocate charges for n bytes that the caller is about to allocate and fill.
func (t *Thread) Allocate(n int) {
	if t.bytesLeft -= int64(n); t.bytesLeft < 0 {
		panic(&Error{Value: String(fmt.Sprintf("script exceeded the limit of %d MiB of memory", MaxAllocatedBytes>>20)), fatal: true})
	}
	t.SpendBytes(n)
}

// Work is what the run has spent so far. It never passes the budget.
func (t *Thread) Work() int64 { return t.maxWork - max(t.workLeft, 0) }

func (t *Thread) stopForWork() {
	panic(&Error{Value: String(fmt.Sprintf("script exceeded the limit of %d instructions", t.maxWork)), fatal: true})
}

// Done counts instructions: gopher-lua calls it on its context once before each.
func (t *Thread) Done() <-chan struct{} {
	t.Spend(1)
	return nil
}

// Deadline completes context.Context.
func (*Thread) Deadline() (time.Time, bool) { return time.Time{}, false }

// Err completes context.Context.
func (*Thread) Err() error { return nil }

// Value completes context.Context.
func (*Thread) Value(any) any { return nil }

// NewString copies text into a string value.
func (t *Thread) NewString(text []byte) Value {
	t.Allocate(stringBytes + len(text))
	return String(text)
}

// Substring makes a value of text that shares its bytes with a string already paid for.
func (t *Thread) Substring(text string) Value {
	t.Allocate(stringBytes)
	return String(text)
}

// Buffer builds a string, and pays for each piece before taking it.
type Buffer struct {
	t    *Thread
	text strings.Builder
}

// NewBuffer returns an empty Buffer.
func (t *Thread) NewBuffer() *Buffer { return &Buffer{t: t} }

// Add appends text.
func (b *Buffer) Add(text string) {
	b.t.Allocate(len(text))
	b.text.Grow(len(text)) // doubles, where append would copy large strings many times
	b.text.WriteString(text)
}

// AddByte appends one byte.
func (b *Buffer) AddByte(c byte) { b.Add(string([]byte{c})) }

// Value is the string built so far.
func (b *Buffer) Value() Value { return b.t.Substring(b.text.String()) }

// WorkLeft is what the run may still spend.
func (t *Thread) WorkLeft() int { return int(t.workLeft) }

// Allocated is the number of bytes charged so far.
func (t *Thread) Allocated() int { return MaxAllocatedBytes - int(t.bytesLeft) }
