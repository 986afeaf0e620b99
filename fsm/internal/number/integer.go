// Package number reads, adds and prints the numbers that Redis keeps in strings.
package number

import "math"

// maxExactDigits is how many decimal digits always fit in a uint64.
const maxExactDigits = 19

// ParseInt accepts an int64 only as it would be printed: no plus sign, leading zero, "-0" or padding.
func ParseInt(text []byte) (int64, bool) {
	digits, limit := text, uint64(math.MaxInt64)
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		digits, limit = text[1:], limit+1
	}
	if len(digits) == 0 || len(digits) > maxExactDigits || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var magnitude uint64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		magnitude = magnitude*10 + uint64(c-'0')
	}
	if magnitude > limit {
		return 0, false
	}
	if negative {
		magnitude = -magnitude
	}
	return int64(magnitude), true
}
