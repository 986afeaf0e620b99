// Package cmsgpack is lua-cmsgpack 0.4.0 as Redis ships it: MessagePack without its binary and extension types.
package cmsgpack

import (
	"encoding/binary"
	"math"

	"tally/fsm/internal/script/vm"
)

// Library is the table cmsgpack.
var Library = vm.NewLibrary(
	map[string]vm.Builtin{"pack": pack, "unpack": unpack, "unpack_one": unpackOne, "unpack_limit": unpackLimit},
	map[string]vm.Value{"_NAME": vm.String("cmsgpack"), "_VERSION": vm.String("lua-cmsgpack 0.4.0")},
)

// The first byte of a value. Where a type has several widths, each next tag is for twice the bytes.
const (
	tagShortMap      = 0x80
	tagShortArray    = 0x90
	tagShortString   = 0xa0
	tagNil           = 0xc0
	tagFalse         = 0xc2
	tagTrue          = 0xc3
	tagSingle        = 0xca
	tagDouble        = 0xcb
	tagUint8         = 0xcc
	tagInt8          = 0xd0
	tagString8       = 0xd9
	tagArray16       = 0xdc
	tagMap16         = 0xde
	tagShortNegative = 0xe0
)

const (
	maxPackedDepth = 16 // deeper tables are packed as nil, which ends any cycle
	valueWork      = 3
)

type encoder struct {
	t   *vm.Thread
	out *vm.Buffer
}

func pack(t *vm.Thread) int {
	if t.Count() == 0 {
		t.ArgError(0, "MessagePack pack needs input.")
	}
	e := encoder{t, t.NewBuffer()}
	for i := range t.Count() {
		e.value(t.Arg(i+1), 0)
	}
	return t.Return(e.out.Value())
}

func (e *encoder) value(v vm.Value, depth int) {
	e.t.Spend(valueWork)
	switch v := v.(type) {
	case vm.String:
		e.length(len(v), tagShortString, 32, tagString8, 1)
		e.out.Add(string(v))
	case vm.Number:
		e.number(float64(v))
	case vm.Bool:
		if v {
			e.out.AddByte(tagTrue)
		} else {
			e.out.AddByte(tagFalse)
		}
	case *vm.Table:
		if depth < maxPackedDepth {
			e.table(v, depth+1)
		} else {
			e.out.AddByte(tagNil)
		}
	default:
		e.out.AddByte(tagNil)
	}
}

// tagged writes a tag and then the lowest bytes of a word.
func (e *encoder) tagged(tag byte, word uint64, size int) {
	var encoded [9]byte
	binary.BigEndian.PutUint64(encoded[1:], word)
	encoded[8-size] = tag
	e.out.Add(string(encoded[8-size:]))
}

// narrowest writes a word in the first width, from size bytes on, that holds its significant bits.
func (e *encoder) narrowest(tag byte, size int, word, significant uint64) {
	for significant>>(8*size) != 0 {
		tag, size = tag+1, 2*size
	}
	e.tagged(tag, word, size)
}

func (e *encoder) length(n int, shortTag byte, shortLimit int, tag byte, size int) {
	if n < shortLimit {
		e.out.AddByte(shortTag | byte(n))
	} else {
		e.narrowest(tag, size, uint64(n), uint64(n))
	}
}

func (e *encoder) number(n float64) {
	whole, single := vm.Truncate(n), vm.SingleBits(n)
	switch {
	case float64(whole) != n || n >= 1<<63:
		if float64(math.Float32frombits(single)) == n {
			e.tagged(tagSingle, uint64(single), 4)
		} else {
			e.tagged(tagDouble, vm.DoubleBits(n), 8)
		}
	case -32 <= whole && whole < tagShortMap:
		e.out.AddByte(byte(whole))
	case whole > 0:
		e.narrowest(tagUint8, 1, uint64(whole), uint64(whole))
	default:
		e.narrowest(tagInt8, 1, uint64(whole), uint64(^whole)<<1)
	}
}

// table writes an array if the keys are 1 to some n, and otherwise a map.
func (e *encoder) table(table *vm.Table, depth int) {
	count, highest := 0, 0.0
	for key := range e.t.Pairs(table) {
		n, isNumber := key.(vm.Number)
		if !isNumber || n < 1 || float64(n) != math.Floor(float64(n)) {
			n = vm.Number(math.Inf(1))
		}
		count, highest = count+1, max(highest, float64(n))
	}
	if highest == float64(count) {
		e.length(count, tagShortArray, 16, tagArray16, 2)
		for i := range count {
			e.value(table.At(i+1), depth)
		}
		return
	}
	e.length(count, tagShortMap, 16, tagMap16, 2)
	for key, v := range e.t.Pairs(table) {
		e.value(key, depth)
		e.value(v, depth)
	}
}
