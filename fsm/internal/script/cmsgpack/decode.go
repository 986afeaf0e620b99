package cmsgpack

import (
	"math"

	"tally/fsm/internal/script/vm"
)

const maxUnpackedDepth = 1000

type decoder struct {
	t    *vm.Thread
	rest string
}

func unpack(t *vm.Thread) int { return unpackFrom(t, 0, 0) }

func unpackOne(t *vm.Thread) int { return unpackFrom(t, 1, t.OptInt(2, 0)) }

func unpackLimit(t *vm.Thread) int { return unpackFrom(t, t.CheckInt(2), t.OptInt(3, 0)) }

// unpackFrom gives the offset to go on from, or -1 at the end, and then up to limit values.
// With neither a limit nor an offset it gives all values, and nothing else.
func unpackFrom(t *vm.Thread, limit, offset int) int {
	text := t.CheckString(1)
	if offset < 0 || limit < 0 {
		t.Errorf("Invalid request to unpack with offset of %d and limit of %d.", offset, len(text)) // as in Redis
	} else if offset > len(text) {
		t.Errorf("Start offset %d greater than input length %d.", offset, len(text))
	}
	d, all, count := decoder{t, text[offset:]}, limit == 0 && offset == 0, 0
	t.Reset()
	for ; d.rest != "" && (all || count < limit); count++ {
		if count+1 >= vm.MaxResults {
			t.Errorf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
		}
		t.Push(d.value(0))
	}
	if all {
		return count
	}
	if offset = len(text) - len(d.rest); d.rest == "" {
		offset = -1
	}
	t.Prepend(vm.Number(offset))
	return count + 1
}

func (d *decoder) take(size uint64) (taken string) {
	if size > uint64(len(d.rest)) {
		d.t.Errorf("Missing bytes in input.")
	}
	taken, d.rest = d.rest[:size], d.rest[size:]
	return taken
}

func (d *decoder) word(size uint64) (word uint64) {
	for _, b := range []byte(d.take(size)) {
		word = word<<8 | uint64(b)
	}
	return word
}

func (d *decoder) value(depth int) vm.Value {
	d.t.Spend(valueWork)
	switch tag := d.word(1); {
	case tag < tagShortMap || tag >= tagShortNegative:
		return vm.Number(int8(tag))
	case tag < tagShortArray:
		return d.pairs(tag-tagShortMap, depth)
	case tag < tagShortString:
		return d.array(tag-tagShortArray, depth)
	case tag < tagNil:
		return d.t.Substring(d.take(tag - tagShortString))
	case tag == tagNil:
		return vm.Nil
	case tag == tagFalse || tag == tagTrue:
		return vm.Bool(tag == tagTrue)
	case tag < tagSingle:
	case tag == tagSingle:
		return vm.Number(math.Float32frombits(uint32(d.word(4))))
	case tag == tagDouble:
		return vm.Number(math.Float64frombits(d.word(8)))
	case tag < tagInt8:
		return vm.Number(int64(d.word(1 << (tag - tagUint8)))) // in Redis too, 2^63 and more come out negative
	case tag < tagInt8+4:
		size := uint64(1) << (tag - tagInt8)
		return vm.Number(int64(d.word(size)<<(64-8*size)) >> (64 - 8*size))
	case tag < tagString8:
	case tag < tagArray16:
		return d.t.Substring(d.take(d.word(1 << (tag - tagString8))))
	case tag < tagMap16:
		return d.array(d.word(2<<(tag-tagArray16)), depth)
	default:
		return d.pairs(d.word(2<<(tag-tagMap16)), depth)
	}
	d.t.Errorf("Bad data format in input.")
	return vm.Nil
}

// newTable takes no room for the count that the input claims.
func (d *decoder) newTable(depth int) *vm.Table {
	if depth >= maxUnpackedDepth {
		d.t.Errorf("Input is nested more than %d levels deep.", maxUnpackedDepth)
	}
	return d.t.NewTable(0)
}

func (d *decoder) array(count uint64, depth int) vm.Value {
	table := d.newTable(depth)
	for range count {
		d.t.Append(table, d.value(depth+1))
	}
	return table
}

func (d *decoder) pairs(count uint64, depth int) vm.Value {
	table := d.newTable(depth)
	for range count {
		key := d.value(depth + 1)
		d.t.RawSet(table, key, d.value(depth+1))
	}
	return table
}
