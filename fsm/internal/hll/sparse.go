package hll

import "slices"

// The sparse encoding lists runs of equal registers:
//
//	00llllll           up to 64 zeros
//	01llllll llllllll  up to 16,384 zeros
//	1rrrrrll           up to 4 registers with a rank of up to 32
//
// Lengths and ranks are stored less one.
const (
	longZerosBit  = 0x40
	rankedBit     = 0x80
	maxShortZeros = 64
	maxRankedRun  = 4
	maxSparseRank = 32

	maxSparseBytes = 3000 // Redis's default for hll-sparse-max-bytes
	joinAttempts   = 5
)

type run struct {
	length int
	rank   byte
}

// readRun gives the size 0 at the end, and for a run that is cut short.
func readRun(runs []byte) (r run, size int) {
	switch {
	case len(runs) == 0:
	case runs[0]&rankedBit != 0:
		return run{int(runs[0]%maxRankedRun) + 1, runs[0]&^rankedBit/maxRankedRun + 1}, 1
	case runs[0]&longZerosBit == 0:
		return run{length: int(runs[0]) + 1}, 1
	case len(runs) > 1:
		return run{length: int(runs[0]&^longZerosBit)<<8 + int(runs[1]) + 1}, 2
	}
	return run{}, 0
}

func appendRun(out []byte, r run) []byte {
	switch stored := r.length - 1; {
	case r.length == 0:
		return out
	case r.rank > 0:
		return append(out, rankedBit|(r.rank-1)*maxRankedRun|byte(stored))
	case r.length <= maxShortZeros:
		return append(out, byte(stored))
	default:
		return append(out, longZerosBit|byte(stored>>8), byte(stored))
	}
}

func (r *Registers) mergeSparse(runs []byte) error {
	index := 0
	for len(runs) > 0 {
		next, size := readRun(runs)
		if size == 0 || index+next.length > registerCount {
			return ErrCorrupt
		}
		for i := index; next.rank > 0 && i < index+next.length; i++ {
			r[i] = max(r[i], next.rank)
		}
		index, runs = index+next.length, runs[size:]
	}
	if index != registerCount {
		return ErrCorrupt
	}
	return nil
}

// place is where a run starts: in the sketch, and among the registers.
type place struct{ offset, index int }

// find gives the run that holds a register, and the place of the run before it, if there is one.
func (e *Editor) find(index int) (at, before place, err error) {
	at = place{offset: headerBytes}
	if e.hint.offset > 0 {
		if hinted, _ := readRun(e.sketch[e.hint.offset:]); e.hint.index+hinted.length <= index {
			at = e.hint
		}
	}
	for before = at; ; e.Steps++ {
		next, size := readRun(e.sketch[at.offset:])
		if size == 0 {
			return at, before, ErrCorrupt
		}
		if index < at.index+next.length {
			e.hint = before
			return at, before, nil
		}
		at, before = place{at.offset + size, at.index + next.length}, at
	}
}

// raiseSparse splits and joins runs just where Redis does, so that both store the same bytes.
// It reports false if the rank needs the dense encoding.
func (e *Editor) raiseSparse(index int, rank byte) (fits bool, err error) {
	if rank > maxSparseRank {
		return false, nil
	}
	at, before, err := e.find(index)
	old, oldSize := readRun(e.sketch[at.offset:])
	if err != nil || old.rank >= rank {
		return true, err
	}
	parts := appendRun(make([]byte, 0, 5), run{index - at.index, old.rank})
	parts = appendRun(appendRun(parts, run{1, rank}), run{at.index + old.length - index - 1, old.rank})
	if len(parts) > oldSize && len(e.sketch)+len(parts)-oldSize > maxSparseBytes {
		return false, nil
	}
	e.own()
	e.Steps += len(e.sketch) / copiedBytesPerStep
	e.sketch = slices.Replace(e.sketch, at.offset, at.offset+oldSize, parts...)
	e.join(before.offset)
	return true, nil
}

// join makes one run of neighbours that have the same rank.
func (e *Editor) join(offset int) {
	for range joinAttempts {
		left, size := readRun(e.sketch[offset:])
		right, _ := readRun(e.sketch[offset+size:])
		if left.rank == 0 || left.rank != right.rank || left.length+right.length > maxRankedRun {
			offset += size
			continue
		}
		e.sketch[offset] += byte(right.length)
		e.sketch = slices.Delete(e.sketch, offset+1, offset+2)
	}
}
