package portable

import "math"

var (
	ln2  = wide{math.Ln2, 2.3190468138462996e-17}
	ln10 = log(10)
)

// expMinusOne is e^x - 1 for |x| up to 0.35.
func expMinusOne(x wide) wide {
	sum := one
	for n := 22; n > 1; n-- {
		sum = sum.mul(x.mul(inverses[n])).add(one)
	}
	return sum.mul(x)
}

// exp returns e^x as fraction·2^exponent, for |x| up to about 1,000.
func exp(x wide) (fraction wide, exponent int) {
	n := math.Round(x.hi / math.Ln2)
	return expMinusOne(x.sub(ln2.mul(wide{hi: n}))).add(one), int(n)
}

func roundedExp(x wide) float64 {
	switch {
	case x.hi > 710:
		return math.Inf(1)
	case x.hi < -746:
		return 0
	}
	fraction, exponent := exp(x)
	return math.Ldexp(fraction.hi, exponent)
}

// log takes a finite x above zero.
func log(x float64) wide {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction+fraction, exponent-1
	}
	s := exactSum(fraction, -1).div(exactSum(fraction, 1))
	return oddSeries(s, s.mul(s)).scale(1).add(ln2.mul(wide{hi: float64(exponent)}))
}

func ordinary(x float64) bool { return x != 0 && !math.IsInf(x, 0) && !math.IsNaN(x) }

// Exp is e^x.
func Exp(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return roundedExp(wide{hi: x})
}

// Log is the natural logarithm.
func Log(x float64) float64 {
	if x < 0 || !ordinary(x) {
		return math.Log(x) // NaN or an infinity
	}
	return log(x).hi
}

// Log10 is the decimal logarithm.
func Log10(x float64) float64 {
	if x < 0 || !ordinary(x) {
		return math.Log(x)
	}
	return log(x).div(ln10).hi
}

// SmallPow is x^y by a few multiplications, if y is a small whole number and nothing can overflow.
func SmallPow(x, y float64) (result float64, ok bool) {
	_, exponent := math.Frexp(x)
	size := math.Abs(y)
	if !ordinary(x) || y != math.Trunc(y) || size > 64 || (max(exponent, -exponent)+1)*int(size) > 900 {
		return 0, false
	}
	power, square := one, wide{hi: x}
	for n := int(size); n > 0; n >>= 1 {
		if n&1 == 1 {
			power = power.mul(square)
		}
		square = square.mul(square)
	}
	if y < 0 {
		power = one.div(power)
	}
	return power.hi, true
}

// Pow is x^y.
func Pow(x, y float64) float64 {
	if result, ok := SmallPow(x, y); ok {
		return result
	}
	if !ordinary(x) || !ordinary(y) || x == 1 {
		return math.Pow(x, y) // answered from a list of special cases
	}
	if x < 0 {
		switch math.Abs(y - float64(2*math.Trunc(y/2))) {
		case 0:
			return Pow(-x, y)
		case 1:
			return -Pow(-x, y)
		}
		return math.NaN()
	}
	logarithm := log(x)
	if rough := float64(logarithm.hi * y); math.Abs(rough) > 1000 {
		return roundedExp(wide{hi: rough})
	}
	return roundedExp(logarithm.mul(wide{hi: y}))
}

// halves returns sinh x and cosh x, both over 2^exponent, for x from 0 to about 1,000.
func halves(x float64) (sinh, cosh wide, exponent int) {
	if x < 0.34 {
		up, down := expMinusOne(wide{hi: x}), expMinusOne(wide{hi: -x})
		return up.sub(down).scale(-1), up.add(down).scale(-1).add(one), 0
	}
	up, exponent := exp(wide{hi: x})
	down := one.div(up).scale(-2 * exponent)
	return up.sub(down), up.add(down), exponent - 1
}

// Sinh is the hyperbolic sine.
func Sinh(x float64) float64 {
	if !ordinary(x) {
		return x
	}
	sinh, _, exponent := halves(min(math.Abs(x), 1000))
	return math.Copysign(math.Ldexp(sinh.hi, exponent), x)
}

// Cosh is the hyperbolic cosine.
func Cosh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	_, cosh, exponent := halves(min(math.Abs(x), 1000))
	return math.Ldexp(cosh.hi, exponent)
}

// Tanh is the hyperbolic tangent.
func Tanh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	sinh, cosh, _ := halves(min(math.Abs(x), 1000))
	return math.Copysign(sinh.div(cosh).hi, x)
}
