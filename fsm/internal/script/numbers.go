package script

import (
	"bytes"
	"math"
	"strconv"

	"tally/fsm/internal/script/vm"
)

// maxNumberBytes is more than appendArgument ever appends.
const maxNumberBytes = 32

// appendArgument writes a number as Redis hands it to a command: in the fewest digits that read back
// the same, and as an integer if it is one of moderate size.
func appendArgument(out []byte, n float64) []byte {
	if name, special := vm.NonFinite(n); special {
		return append(out, name...)
	}
	if n == math.Trunc(n) && math.Abs(n) <= 1<<62 {
		return strconv.AppendInt(out, int64(n), 10)
	}
	var room [maxNumberBytes]byte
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

// appendDouble writes the digits of a {double=n} reply.
func appendDouble(out []byte, n float64) []byte {
	switch {
	case math.IsNaN(n):
		return append(out, "nan"...)
	case n == 0 && math.Signbit(n):
		return append(out, "-0"...)
	}
	return appendArgument(out, n)
}
