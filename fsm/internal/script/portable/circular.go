package portable

import (
	"math"
	"math/big"
	"sync"
)

var halfPi = wide{math.Pi / 2, 6.123233995736766e-17}

// fixedBits is the number of binary places in which an angle is reduced: enough to leave 100 good bits of the largest float64.
const fixedBits = 1280

// fixedHalfPi is π/2 · 2^fixedBits, by Machin's formula: π/4 = 4 atan(1/5) - atan(1/239).
var fixedHalfPi = sync.OnceValue(func() *big.Int {
	atanOfInverse := func(factor, n int64) *big.Int {
		sum, power := new(big.Int), new(big.Int).Lsh(big.NewInt(factor), fixedBits)
		power.Quo(power, big.NewInt(n))
		for k := int64(1); power.Sign() != 0; k += 2 {
			sum.Add(sum, new(big.Int).Quo(power, big.NewInt(k)))
			power.Quo(power, big.NewInt(-n*n))
		}
		return sum
	}
	return new(big.Int).Sub(atanOfInverse(8, 5), atanOfInverse(2, 239))
})

// reduce writes a finite x ≥ 0 as quarters·π/2 + rest, with |rest| ≤ π/4 and quarters modulo 4.
func reduce(x float64) (rest wide, quarters int) {
	if x <= math.Pi/4 {
		return wide{hi: x}, 0
	}
	fraction, exponent := math.Frexp(x)
	fixed := big.NewInt(int64(math.Ldexp(fraction, 53)))
	fixed.Lsh(fixed, uint(exponent-53+fixedBits))
	eighth := new(big.Int).Rsh(fixedHalfPi(), 1)
	turns, left := new(big.Int).QuoRem(fixed.Add(fixed, eighth), fixedHalfPi(), new(big.Int))
	exact := new(big.Float).SetInt(left.Sub(left, eighth))
	exact.SetMantExp(exact, -fixedBits)
	rest.hi, _ = exact.Float64()
	rest.lo, _ = exact.Sub(exact, big.NewFloat(rest.hi)).Float64()
	return rest, int(turns.Bit(1)<<1 | turns.Bit(0))
}

// sinCos takes a finite x.
func sinCos(x float64) (sin, cos wide) {
	rest, quarters := reduce(math.Abs(x))
	square := rest.mul(rest)
	sin = one
	for n := 26; n > 0; n -= 2 {
		sin = one.sub(sin.mul(square.mul(inverses[n]).mul(inverses[n+1])))
	}
	sin = sin.mul(rest)
	cos = one.sub(sin.mul(sin)).sqrt()
	for range quarters {
		sin, cos = cos, sin.neg()
	}
	if x < 0 {
		sin = sin.neg()
	}
	return sin, cos
}

// Sin is the sine.
func Sin(x float64) float64 {
	if !ordinary(x) {
		return math.Sin(x) // zero or NaN
	}
	sin, _ := sinCos(x)
	return sin.hi
}

// Cos is the cosine.
func Cos(x float64) float64 {
	if !ordinary(x) {
		return math.Cos(x) // one or NaN
	}
	_, cos := sinCos(x)
	return cos.hi
}

// Tan is the tangent.
func Tan(x float64) float64 {
	if !ordinary(x) {
		return math.Tan(x)
	}
	sin, cos := sinCos(x)
	return sin.div(cos).hi
}

// angle is the direction of the point (x, y), for y ≥ 0 and coordinates of moderate size, not both zero.
func angle(y, x wide) wide {
	switch {
	case x.hi < 0:
		return halfPi.scale(1).sub(angle(y, x.neg()))
	case y.hi > x.hi:
		return halfPi.sub(angle(x, y))
	}
	tangent := y.div(x)
	if tangent.hi < 1e-20 {
		return tangent
	}
	for range 2 { // halve the angle
		tangent = tangent.div(one.add(tangent.mul(tangent)).sqrt().add(one))
	}
	return oddSeries(tangent, tangent.mul(tangent).neg()).scale(2)
}

// Atan2 is the direction of the point (x, y).
func Atan2(y, x float64) float64 {
	if !ordinary(x) || !ordinary(y) {
		return math.Atan2(y, x) // answered from a list of special cases
	}
	_, exponent := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return math.Copysign(angle(wide{hi: math.Abs(y)}.scale(1-exponent), wide{hi: x}.scale(1-exponent)).hi, y)
}

// Atan is the inverse tangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherLeg is √(1 - x²).
func otherLeg(x float64) wide { return exactSum(1, -x).mul(exactSum(1, x)).sqrt() }

// Asin is the inverse sine.
func Asin(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) > 1 {
		return math.NaN()
	}
	return math.Copysign(angle(wide{hi: math.Abs(x)}, otherLeg(x)).hi, x)
}

// Acos is the inverse cosine.
func Acos(x float64) float64 {
	if math.IsNaN(x) || math.Abs(x) > 1 {
		return math.NaN()
	}
	return angle(otherLeg(x), wide{hi: x}).hi
}
