package number

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
)

const (
	// maxFloatBytes is the longest text that Redis reads as a float.
	maxFloatBytes = 5119
	// hugeExponent is out of range whatever digits come before it. Greater ones are read as it.
	hugeExponent = 1 << 20
	// A value with more digits before its point, or zeros after it, is out of range.
	maxDecimalPlaces = 4960
)

// ParseFloat reads all of text as C's strtold does: decimal, hexadecimal or an infinity. Like Redis,
// it refuses padding, NaN, and a finite non-zero number that rounds to infinity or zero.
func ParseFloat(text []byte) (Float, bool) {
	if len(text) > maxFloatBytes {
		return Float{}, false
	}
	text, negative := cutSign(text)
	if spells(text, "inf") || spells(text, "infinity") {
		return Float{class: infinite, negative: negative}, true
	}
	parts, ok := cutNumeral(text)
	if !ok || parts.isZero() {
		return Float{}, ok
	}
	convert := fromDecimal
	if parts.hexadecimal {
		convert = fromHexadecimal
	}
	f := convert(parts.whole, parts.fraction, parts.exponent)
	if f.isZero() || f.IsInf() {
		return Float{}, false
	}
	return f.withSign(negative), true
}

// A numeral is a finite number without a sign, in its parts. Its digits have no zeros at either end that say nothing.
type numeral struct {
	hexadecimal     bool
	whole, fraction []byte
	exponent        int
}

func (n *numeral) isZero() bool { return len(n.whole)+len(n.fraction) == 0 }

func cutNumeral(text []byte) (n numeral, ok bool) {
	base, marker := byte(10), byte('e')
	if len(text) > 2 && text[0] == '0' && lower(text[1]) == 'x' {
		text, base, marker, n.hexadecimal = text[2:], 16, 'p', true
	}
	whole, text := cutDigits(text, base)
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction, text = cutDigits(text[1:], base)
	}
	n.exponent, ok = parseExponent(text, marker)
	n.whole, n.fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	return n, ok && len(whole)+len(fraction) > 0
}

func lower(c byte) byte { return c | ('a' - 'A') }

// spells compares with an ASCII word in any case. Equal lengths rule out Unicode's other foldings.
func spells(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text []byte, base byte) (digits, rest []byte) {
	for i, c := range text {
		isDigit := '0' <= c && c <= '9' || base == 16 && 'a' <= lower(c) && lower(c) <= 'f'
		if !isDigit {
			return text[:i], text[i:]
		}
	}
	return text, nil
}

// parseExponent reads what follows the digits: nothing, or the marker and a decimal integer.
func parseExponent(text []byte, marker byte) (exponent int, ok bool) {
	if len(text) == 0 || lower(text[0]) != marker {
		return 0, len(text) == 0
	}
	text, negative := cutSign(text[1:])
	digits, rest := cutDigits(text, 10)
	for _, c := range digits {
		exponent = min(exponent*10+int(c-'0'), hugeExponent)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, len(digits) > 0 && len(rest) == 0
}

func fromHexadecimal(whole, fraction []byte, exponent int) Float {
	return nearestQuotient(joinDigits(whole, fraction, 16), big.NewInt(1), exponent-4*len(fraction))
}

func fromDecimal(whole, fraction []byte, exponent int) Float {
	power := exponent - len(fraction)
	if len(whole)+len(fraction) <= maxExactDigits && max(power, -power) <= maxExactDigits {
		return fromShortDecimal(appendDigits(appendDigits(0, whole), fraction), power)
	}
	places := exponent + len(whole)
	if len(whole) == 0 {
		places = power + len(bytes.TrimLeft(fraction, "0"))
	}
	if max(places, -places) > maxDecimalPlaces {
		return Float{}
	}
	// 10^n is 5^n * 2^n, and the twos go straight into the exponent.
	digits := joinDigits(whole, fraction, 10)
	fives := new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(max(power, -power))), nil)
	if power < 0 {
		return nearestQuotient(digits, fives, power)
	}
	return nearestQuotient(digits.Mul(digits, fives), big.NewInt(1), power)
}

func appendDigits(n uint64, digits []byte) uint64 {
	for _, c := range digits {
		n = n*10 + uint64(c-'0')
	}
	return n
}

func joinDigits(whole, fraction []byte, base int) *big.Int {
	n, _ := new(big.Int).SetString(string(whole)+string(fraction), base)
	return n
}

// fromShortDecimal rounds digits * 10^power without allocating, where both factors fit in 64 bits.
func fromShortDecimal(digits uint64, power int) Float {
	scale := uint64(1)
	for range max(power, -power) {
		scale *= 10
	}
	if power >= 0 {
		return nearest(product(digits, scale), 0)
	}
	// With both top bits set and the dividend halved, the quotient has 127 or 128 bits.
	digitsShift, scaleShift := bits.LeadingZeros64(digits), bits.LeadingZeros64(scale)
	dividend, divisor := wide{high: digits << digitsShift}.shiftRight(1), scale<<scaleShift
	high, remainder := bits.Div64(dividend.high, dividend.low, divisor)
	low, remainder := bits.Div64(remainder, 0, divisor)
	return nearest(wide{high, low}.inexactIf(remainder != 0), scaleShift-digitsShift-127)
}

// nearestQuotient rounds dividend / divisor * 2^exponent, and uses up both integers.
func nearestQuotient(dividend, divisor *big.Int, exponent int) Float {
	shift := 127 + divisor.BitLen() - dividend.BitLen() // for a quotient of 127 or 128 bits
	dividend.Lsh(dividend, uint(max(shift, 0)))
	divisor.Lsh(divisor, uint(max(-shift, 0)))
	quotient, remainder := new(big.Int).QuoRem(dividend, divisor, new(big.Int))
	low := dividend.And(quotient, divisor.SetUint64(math.MaxUint64)).Uint64()
	w := wide{quotient.Rsh(quotient, 64).Uint64(), low}
	return nearest(w.inexactIf(remainder.Sign() != 0), exponent-shift)
}
