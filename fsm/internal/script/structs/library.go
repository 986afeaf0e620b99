// Package structs is Lua's struct library as Redis ships it, with the sizes and the byte order of x86-64.
package structs

import (
	"math"
	"strings"

	"tally/fsm/internal/script/vm"
)

// Library is the table struct.
var Library = vm.NewLibrary(map[string]vm.Builtin{"pack": pack, "unpack": unpack, "size": size}, nil)

const optionWork = 3

var zeros = strings.Repeat("\x00", maxIntegerBytes)

func pack(t *vm.Thread) int {
	f, out, offset, arg := newFormat(t), t.NewBuffer(), 0, 1
	t.Push(vm.Nil) // Redis calls the first missing argument nil
	for o, found := f.next(false); found; o, found = f.next(false) {
		t.Spend(optionWork)
		padding, text := zeros[:f.padding(o, offset)], zeros[:1]
		if o.letter != 'x' {
			arg++
			text = f.encode(o, arg)
		}
		out.Add(padding)
		out.Add(text)
		if offset += len(padding) + len(text); o.letter == 's' {
			out.AddByte(0)
			offset++
		}
	}
	return t.Return(out.Value())
}

func (f *format) encode(o option, arg int) string {
	var word uint64
	switch o.letter {
	case 'c', 's':
		text := f.t.CheckString(arg)
		if len(text) < o.size {
			f.t.ArgError(arg+1, "string too short") // Redis blames the next argument
		}
		if o.size > 0 {
			return text[:o.size]
		}
		return text
	case 'f':
		word = uint64(vm.SingleBits(f.t.CheckNumber(arg)))
	case 'd':
		word = vm.DoubleBits(f.t.CheckNumber(arg))
	default:
		word = integerBits(f.t.CheckNumber(arg))
	}
	var encoded [maxIntegerBytes]byte
	for i := range min(o.size, 8) {
		encoded[f.place(i, o.size)] = byte(word >> (8 * i))
	}
	return string(encoded[:o.size])
}

// integerBits converts as C does on x86-64, where 2^64 and more give 0.
func integerBits(n float64) uint64 {
	switch {
	case n >= 1<<64:
		return 0
	case n >= 1<<63:
		return uint64(n)
	}
	return uint64(vm.Truncate(n))
}

func unpack(t *vm.Thread) int {
	f := newFormat(t)
	data, offset := t.CheckString(2), t.OptInt(3, 1)-1
	if offset == -1 {
		t.ArgError(3, "offset must be 1 or greater")
	}
	need := func(size int) {
		if offset < 0 || size < 0 || size > len(data)-offset {
			t.ArgError(2, "data string too short")
		}
	}
	var results []vm.Value
	if f.rest != "" {
		need(0)
	}
	for o, found := f.next(false); found; o, found = f.next(false) {
		t.Spend(optionWork)
		offset += f.padding(o, offset)
		need(o.size)
		if len(results)+5 > vm.MaxResults {
			t.Errorf("stack overflow (too many results)")
		}
		switch o.letter {
		case 'x':
		case 's':
			text, _, finished := strings.Cut(data[offset:], "\x00")
			if t.SpendBytes(len(text)); !finished {
				t.Errorf("unfinished string in data")
			}
			results, o.size = append(results, t.Substring(text)), len(text)+1
		case 'c':
			if o.size == 0 {
				o.size, results = popSize(t, results)
				need(o.size)
			}
			results = append(results, t.Substring(data[offset:offset+o.size]))
		default:
			results = append(results, vm.Number(f.decode(o, data[offset:offset+o.size])))
		}
		offset += o.size
	}
	return t.Return(append(results, vm.Number(offset+1))...)
}

// popSize takes the last result for the size of a "c0".
func popSize(t *vm.Thread, results []vm.Value) (size int, rest []vm.Value) {
	last := len(results) - 1
	if last >= 0 {
		if n, ok := t.ToNumber(results[last]); ok {
			return int(vm.Truncate(n)), results[:last]
		}
	}
	t.Errorf("format 'c0' needs a previous size")
	return 0, nil
}

func (f *format) decode(o option, encoded string) float64 {
	var word uint64
	size := min(o.size, 8)
	for i := range size {
		word |= uint64(encoded[f.place(i, o.size)]) << (8 * i)
	}
	switch o.letter {
	case 'f':
		return float64(math.Float32frombits(uint32(word)))
	case 'd':
		return math.Float64frombits(word)
	case 'b', 'h', 'i', 'l':
		unused := 64 - 8*size
		return float64(int64(word<<unused) >> unused)
	}
	return float64(word)
}

func size(t *vm.Thread) int {
	f, total := newFormat(t), 0
	for o, found := f.next(true); found; o, found = f.next(true) {
		if o.letter == 's' {
			t.ArgError(1, "option 's' has no fixed size")
		} else if o.letter == 'c' && o.size == 0 {
			t.ArgError(1, "option 'c0' has no fixed size")
		}
		total += f.padding(o, total) + o.size
	}
	return t.Return(vm.Number(total))
}
