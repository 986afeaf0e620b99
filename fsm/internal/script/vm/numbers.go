package vm

import (
	"math"
	"strconv"
	"strings"
)

// Spaces are the bytes that C's isspace accepts.
const Spaces = " \t\n\v\f\r"

// NameBytes are those of a name, in C and in Lua.
const NameBytes = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// ToNumber converts a number, or a string that reads as one.
func (t *Thread) ToNumber(v Value) (float64, bool) {
	switch v := v.(type) {
	case Number:
		return float64(v), true
	case String:
		return t.ParseNumber(string(v))
	}
	return 0, false
}

// ParseNumber reads a number, and charges the run for it.
func (t *Thread) ParseNumber(text string) (float64, bool) {
	t.Spend(1 + len(text)/4)
	n, ok := t.Numerals.Float(text)
	if ok {
		t.Spend(ParseWork(text, n))
	}
	return n, ok
}

// ParseWork prices the conversions that strconv may have to do in long arithmetic.
func ParseWork(text string, n float64) int {
	size := math.Abs(n)
	switch {
	case len(text) > 19:
		return 30 + binaryDigits(n) + 4*min(len(text), 800)
	case size > 1<<53 || size < 1e-300 && strings.ContainsAny(text, "eE"):
		return 10 + binaryDigits(n)
	}
	return 0
}

// FormatWork prices writing a number exactly to that many places.
func FormatWork(n float64, places int) int {
	if n == 0 {
		return 4 + places/4
	}
	return 10 + places/4 + binaryDigits(n)/2
}

// binaryDigits is how far a number lies from 1. Zero and infinity, which text may round to, lie farthest.
func binaryDigits(n float64) int {
	exponent := int(math.Float64bits(n)>>52&0x7ff) - 1023
	return max(exponent, -exponent)
}

// ToString converts a string or a number.
func (t *Thread) ToString(v Value) (string, bool) {
	switch v := v.(type) {
	case String:
		return string(v), true
	case Number:
		text := FormatNumber(float64(v))
		t.Spend(3)
		t.Allocate(len(text))
		return text, true
	}
	return "", false
}

// FormatNumber writes a number as Lua 5.1 does, by C's %.14g.
func FormatNumber(n float64) string {
	if name, special := NonFinite(n); special {
		return name
	}
	if n != 0 && math.Abs(n) < 1e14 && n == math.Trunc(n) {
		return strconv.FormatInt(int64(n), 10)
	}
	return strconv.FormatFloat(n, 'g', 14, 64)
}

// NonFinite names an infinity or NaN as C does. A NaN's sign depends on the CPU, so every NaN is
// written as 0/0 is on x86-64.
func NonFinite(n float64) (name string, special bool) {
	switch {
	case math.IsNaN(n):
		return "-nan", true
	case math.IsInf(n, 1):
		return "inf", true
	case math.IsInf(n, -1):
		return "-inf", true
	}
	return "", false
}
