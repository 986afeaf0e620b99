package number

import (
	"cmp"
	"math"
	"math/bits"
)

// The range of Float.exponent, which is the weight of the mantissa's last bit.
const (
	minExponent = -16445
	maxExponent = 16384 - 64
)

type class uint8

const (
	finite class = iota
	infinite
	notANumber
)

// Float is the x87's 80-bit number, C's long double on x86-64, in which Redis adds floats.
// It is computed with integers, so every CPU gets the same digits. The zero value is 0.
type Float struct {
	mantissa uint64 // its top bit is set unless it is zero or exponent is minExponent
	exponent int32  // the magnitude is mantissa * 2^exponent
	negative bool   // never set on zero: Redis prints -0 as 0
	class    class
}

// MaxFloat is the greatest finite Float.
func MaxFloat() Float { return Float{mantissa: math.MaxUint64, exponent: maxExponent} }

// IsInf reports whether f is an infinity of either sign.
func (f Float) IsInf() bool { return f.class == infinite }

// IsFinite reports whether f is neither an infinity nor the NaN that opposite infinities add up to.
func (f Float) IsFinite() bool { return f.class == finite }

func (f Float) isZero() bool { return f == Float{} }

// Neg returns -f.
func (f Float) Neg() Float {
	f.negative = !f.negative && !f.isZero() && f.class != notANumber
	return f
}

// Cmp returns -1, 0 or 1 as f is less than, equal to or greater than g. NaN sorts above infinity.
func (f Float) Cmp(g Float) int {
	switch {
	case f.negative && g.negative:
		return g.cmpMagnitude(f)
	case f.negative:
		return -1
	case g.negative:
		return 1
	}
	return f.cmpMagnitude(g)
}

func (f Float) cmpMagnitude(g Float) int {
	if f.mantissa == 0 || g.mantissa == 0 {
		return cmp.Or(cmp.Compare(f.class, g.class), cmp.Compare(f.mantissa, g.mantissa))
	}
	return cmp.Or(cmp.Compare(f.exponent, g.exponent), cmp.Compare(f.mantissa, g.mantissa))
}

// Sub returns f-g, rounded to the nearest Float with ties to even.
func (f Float) Sub(g Float) Float { return f.Add(g.Neg()) }

// Add returns f+g, rounded to the nearest Float with ties to even.
func (f Float) Add(g Float) Float {
	if f.cmpMagnitude(g) < 0 {
		f, g = g, f
	}
	switch {
	case g.IsInf() && f.negative != g.negative:
		return Float{class: notANumber}
	case !f.IsFinite() || g.isZero():
		return f
	}
	// One spare bit on top takes the carry, and 63 below keep the rounding exact.
	sum := wide{high: f.mantissa}.shiftRight(1)
	addend := wide{high: g.mantissa}.shiftRight(uint(1 + f.exponent - g.exponent))
	var carry uint64
	if f.negative == g.negative {
		sum.low, carry = bits.Add64(sum.low, addend.low, 0)
		sum.high += addend.high + carry
	} else {
		sum.low, carry = bits.Sub64(sum.low, addend.low, 0)
		sum.high -= addend.high + carry
	}
	return nearest(sum, int(f.exponent)-63).withSign(f.negative)
}

func (f Float) withSign(negative bool) Float {
	if negative {
		return f.Neg()
	}
	return f
}

// nearest rounds w * 2^exponent to a Float, which may be zero or infinite.
func nearest(w wide, exponent int) Float {
	shift := w.leadingZeros()
	w, exponent = w.shiftLeft(uint(shift)), exponent-shift+64
	if exponent < minExponent {
		w, exponent = w.shiftRight(uint(minExponent-exponent)), minExponent
	}
	mantissa, overflowed := w.roundHigh()
	if overflowed {
		mantissa, exponent = 1<<63, exponent+1
	}
	switch {
	case mantissa == 0:
		return Float{}
	case exponent > maxExponent:
		return Float{class: infinite}
	}
	return Float{mantissa: mantissa, exponent: int32(exponent)}
}
