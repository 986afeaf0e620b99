package number

import (
	"bytes"
	"math/big"
	"strconv"
)

// decimalsScale is ten to the 17 decimals that Redis prints.
const decimalsScale = 1e17

// Append prints f as INCRBYFLOAT stores it: rounded to 17 decimals, without an exponent, trailing
// zeros or a negative zero. That takes at most 4,934 bytes.
func (f Float) Append(out []byte) []byte {
	switch {
	case f.class == notANumber:
		return append(out, "nan"...)
	case f.IsInf():
		return append(f.appendSign(out), "inf"...)
	case f.exponent > 0:
		whole := new(big.Int).SetUint64(f.mantissa)
		return whole.Lsh(whole, uint(f.exponent)).Append(f.appendSign(out), 10)
	}
	whole, decimals := f.split()
	if whole == 0 && decimals == 0 {
		return append(out, '0')
	}
	out = strconv.AppendUint(f.appendSign(out), whole, 10)
	if decimals == 0 {
		return out
	}
	// Adding the scale keeps the leading zeros, behind a 1 that becomes the point.
	point := len(out)
	out = strconv.AppendUint(out, decimalsScale+decimals, 10)
	out[point] = '.'
	return bytes.TrimRight(out, "0")
}

func (f Float) appendSign(out []byte) []byte {
	if f.negative {
		return append(out, '-')
	}
	return out
}

// split rounds a magnitude below 2^64 to a whole part and 17 decimals.
func (f Float) split() (whole, decimals uint64) {
	fractionBits := uint(-f.exponent)
	whole = f.mantissa >> fractionBits
	scaled := product(f.mantissa-whole<<fractionBits, decimalsScale)
	if fractionBits < 64 {
		scaled = scaled.shiftLeft(64 - fractionBits)
	} else {
		scaled = scaled.shiftRight(fractionBits - 64)
	}
	if decimals, _ = scaled.roundHigh(); decimals == decimalsScale {
		return whole + 1, 0
	}
	return whole, decimals
}
