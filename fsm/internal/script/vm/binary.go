package vm

import "math"

// The bits of a NaN differ between CPUs, so all are stored as the one that 0/0 gives on x86-64.
const (
	nanBits32 = 0xffc00000
	nanBits64 = 0xfff8000000000000
)

// DoubleBits is a number as an IEEE 754 double.
func DoubleBits(n float64) uint64 {
	if math.IsNaN(n) {
		return nanBits64
	}
	return math.Float64bits(n)
}

// SingleBits is a number rounded to an IEEE 754 single.
func SingleBits(n float64) uint32 {
	const roundsToInfinity = 0x1p128 - 0x1p103 // Go leaves the conversion of these to the CPU
	switch {
	case math.IsNaN(n):
		return nanBits32
	case math.Abs(n) >= roundsToInfinity:
		n = math.Copysign(math.Inf(1), n)
	}
	return math.Float32bits(float32(n))
}
