package vm

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Numerals says how a running script's strings are read as numbers.
type Numerals struct {
	Float    func(text string) (float64, bool)
	Unsigned func(text string, base int) (float64, bool) // for tonumber with a base other than 10
}

var (
	// GoNumerals is near to C's strtod and strtoul.
	GoNumerals = &Numerals{ParseNumber, parseUnsigned}
	// CNumerals also has their corners.
	CNumerals = &Numerals{strtod, strtoul}
)

// ParseNumber reads a number as Lua 5.1 does: decimal or hexadecimal, never octal, with spaces around it.
func ParseNumber(text string) (float64, bool) {
	if n, ok := shortInteger(text); ok {
		return n, true
	}
	text = trimmed(text)
	digits := unsigned(text)
	if strings.EqualFold(digits, "nan") {
		return math.NaN(), true
	}
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' && !strings.ContainsAny(digits, "pP") {
		text += "p0" // Go wants an exponent
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(text, "_")
}

// shortInteger is a quick way for what limiters mostly pass: digits alone, and so few that the number is exact.
func shortInteger(text string) (float64, bool) {
	const exactDigits = 15
	if text == "" || len(text) > exactDigits {
		return 0, false
	}
	var n int64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + int64(digit)
	}
	return float64(n), true
}

// trimmed is a C string without the spaces around it.
func trimmed(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return strings.Trim(text, Spaces)
}

func unsigned(text string) string {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

// strtod also takes a NaN with a payload, such as nan(1).
func strtod(text string) (float64, bool) {
	if n, ok := ParseNumber(text); ok {
		return n, true
	}
	word, payload, _ := strings.Cut(unsigned(trimmed(text)), "(")
	return math.NaN(), strings.EqualFold(word, "nan") && strings.TrimLeft(payload, NameBytes) == ")"
}

// parseUnsigned wraps a negative number and stops at the largest.
func parseUnsigned(text string, base int) (float64, bool) {
	digits, negative := unsignedDigits(text, base)
	n, err := strconv.ParseUint(digits, base, 64)
	if errors.Is(err, strconv.ErrRange) {
		return math.MaxUint64, true
	}
	if negative {
		n = -n
	}
	return float64(n), err == nil
}

func unsignedDigits(text string, base int) (digits string, negative bool) {
	if digits, negative = strings.CutPrefix(strings.Trim(text, Spaces), "-"); !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 && len(digits) > 2 && strings.EqualFold(digits[:2], "0x") {
		digits = digits[2:]
	}
	return digits, negative
}

// strtoul ends the text at a zero byte, and looks at all digits, where Go stops at the first that overflows.
func strtoul(text string, base int) (float64, bool) {
	text = trimmed(text)
	digits, _ := unsignedDigits(text, base)
	for i := range len(digits) {
		if _, err := strconv.ParseUint(digits[i:i+1], base, 8); err != nil {
			return 0, false
		}
	}
	return parseUnsigned(text, base)
}
