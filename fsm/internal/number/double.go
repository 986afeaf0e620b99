package number

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// MaxDoubleBytes is more than AppendDouble ever appends.
const MaxDoubleBytes = 32

// AppendDouble prints a number as Redis prints a score: in digits that read back the same, and as an integer if it
// is one of moderate size.
func AppendDouble(out []byte, n float64) []byte { return appendDouble(out, n, grisu2) }

// AppendShortest is AppendDouble with the fewest digits, which is how scripts print their numbers at every level.
func AppendShortest(out []byte, n float64) []byte { return appendDouble(out, n, fewestDigits) }

func fewestDigits(n float64) (digits uint64, power int) {
	var room [MaxDoubleBytes]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(room[:0], n, 'e', -1, 64), []byte("e"))
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	power, _ = strconv.Atoi(string(exponent))
	return appendDigits(appendDigits(0, whole), fraction), power - len(fraction)
}

func appendDouble(out []byte, n float64, decimal func(float64) (digits uint64, power int)) []byte {
	if math.IsNaN(n) {
		return append(out, "nan"...)
	}
	if math.Signbit(n) {
		out, n = append(out, '-'), -n
	}
	switch {
	case n == math.Trunc(n) && n <= 1<<62:
		return strconv.AppendInt(out, int64(n), 10)
	case math.IsInf(n, 1):
		return append(out, "inf"...)
	}
	const zeros = "0000000"
	var room [MaxDoubleBytes]byte
	digits, power := decimal(n)
	text := strconv.AppendUint(room[:0], digits, 10)
	exponent := power + len(text) - 1
	switch plain := -7 < power && power < 8 || power < 0 && -4 < exponent && exponent < 4; {
	case plain && power >= 0:
		return append(append(out, text...), zeros[:power]...)
	case plain && exponent < 0:
		return append(append(append(out, "0."...), zeros[:-exponent-1]...), text...)
	case plain:
		return append(append(append(out, text[:exponent+1]...), '.'), text[exponent+1:]...)
	}
	if out = append(out, text[0]); len(text) > 1 {
		out = append(append(out, '.'), text[1:]...)
	}
	if out = append(out, 'e'); exponent >= 0 {
		out = append(out, '+')
	}
	return strconv.AppendInt(out, int64(exponent), 10)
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
