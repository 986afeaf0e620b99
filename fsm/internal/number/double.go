package number

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// MaxDoubleBytes is more than AppendDouble ever appends.
const MaxDoubleBytes = 32

// AppendDouble prints a number as Redis prints a score: in the fewest digits that read back the same, and as an
// integer if it is one of moderate size.
func AppendDouble(out []byte, n float64) []byte {
	switch {
	case n == 0 && math.Signbit(n):
		return append(out, "-0"...)
	case n == math.Trunc(n) && math.Abs(n) <= 1<<62:
		return strconv.AppendInt(out, int64(n), 10)
	case math.IsNaN(n):
		return append(out, "nan"...)
	case math.IsInf(n, 1):
		return append(out, "inf"...)
	case math.IsInf(n, -1):
		return append(out, "-inf"...)
	}
	var room [MaxDoubleBytes]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], n, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	zeros := exponent - len(fraction) // behind the digits; if negative, the number of decimals
	if -7 < zeros && zeros < 8 || zeros < 0 && -4 < exponent && exponent < 4 {
		return strconv.AppendFloat(out, n, 'f', -1, 64)
	}
	out = append(append(out, mantissa...), 'e', power[0])
	return strconv.AppendInt(out, int64(max(exponent, -exponent)), 10)
}

// ParseDouble reads a score. It takes the forms that ParseFloat takes, within the range of a float64.
func ParseDouble(text []byte) (float64, bool) {
	n, inRange, ok := readDouble(text)
	return n, ok && inRange
}

// ParseBound reads one end of a range of scores, where Redis takes whatever C's strtod does: nothing for zero, space
// in front, anything behind a zero byte, and numbers that round to zero or an infinity.
func ParseBound(text []byte) (float64, bool) {
	if text, _, _ = bytes.Cut(text, []byte{0}); len(text) == 0 {
		return 0, true
	}
	if text[0] <= ' ' {
		text = bytes.TrimLeft(text, " \t\n\v\f\r")
	}
	n, _, ok := readDouble(text)
	return n, ok
}

func readDouble(text []byte) (n float64, inRange, ok bool) {
	if whole, ok := ParseInt(text); ok {
		return float64(whole), true, true
	}
	unsigned, negative := cutSign(text)
	if spells(unsigned, "inf") || spells(unsigned, "infinity") {
		if negative {
			return math.Inf(-1), true, true
		}
		return math.Inf(1), true, true
	}
	parts, ok := cutNumeral(unsigned)
	if !ok || len(text) > maxFloatBytes {
		return 0, false, false
	}
	numeral := string(text)
	if parts.hexadecimal && !strings.ContainsAny(numeral, "pP") {
		numeral += "p0" // which Go demands
	}
	n, err := strconv.ParseFloat(numeral, 64)
	return n, err == nil && (n != 0 || parts.isZero()), true
}

// SlowAsDouble reports whether reading a text may take some microseconds. Only digits that a uint64 can't hold,
// or an exponent near either end of the range, can make that so.
func SlowAsDouble(text []byte) bool {
	const longestPlain = len("(-0.000") + maxExactDigits
	if len(text) > longestPlain {
		return true
	}
	marker := bytes.IndexByte(text, 'e')
	if marker < 0 {
		marker = bytes.IndexByte(text, 'E')
	}
	return marker >= 0 && len(text)-marker > len("e-99")
}
