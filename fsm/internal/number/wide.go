package number

import "math/bits"

// wide is a 128-bit integer on its way to being rounded. Where bits were dropped, the last one is
// set, which tells a value just past a tie from the tie itself.
type wide struct{ high, low uint64 }

func product(a, b uint64) wide {
	high, low := bits.Mul64(a, b)
	return wide{high, low}
}

func (w wide) leadingZeros() int {
	if w.high == 0 {
		return 64 + bits.LeadingZeros64(w.low)
	}
	return bits.LeadingZeros64(w.high)
}

func (w wide) shiftLeft(n uint) wide {
	if n >= 64 {
		return wide{high: w.low << (n - 64)}
	}
	return wide{w.high<<n | w.low>>(64-n), w.low << n}
}

func (w wide) shiftRight(n uint) wide {
	shifted := wide{w.high >> n, w.low>>n | w.high<<(64-n)}
	if n >= 64 {
		shifted.low = w.high >> (n - 64)
	}
	return shifted.inexactIf(shifted.shiftLeft(n) != w)
}

func (w wide) inexactIf(dropped bool) wide {
	if dropped {
		w.low |= 1
	}
	return w
}

// roundHigh rounds the low half away, with ties to even.
func (w wide) roundHigh() (rounded uint64, overflowed bool) {
	const half = 1 << 63
	if w.low > half || w.low == half && w.high&1 == 1 {
		return w.high + 1, w.high+1 == 0
	}
	return w.high, false
}
