// Package portable computes elementary functions with the same bits on every CPU.
//
// Package math does not: it has assembly for some CPUs, and the compiler fuses its multiplications and
// additions on others. Here every product is rounded by an explicit conversion, which forbids fusing, and
// only operations that IEEE 754 defines exactly are used. Results carry about 100 bits until the last
// rounding, so they are the nearest float64 in all but freak cases, as those of glibc nearly always are.
package portable

import "math"

// Work is the price of one function, in instructions.
const Work = 40

// wide is the number hi + lo, where hi is that sum rounded.
type wide struct{ hi, lo float64 }

var one = wide{hi: 1}

func exactSum(a, b float64) wide {
	sum := a + b
	fromB := sum - a
	return wide{sum, (a - (sum - fromB)) + (b - fromB)}
}

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

func (a wide) add(b wide) wide {
	high, low := exactSum(a.hi, b.hi), exactSum(a.lo, b.lo)
	high = exactSum(high.hi, high.lo+low.hi)
	return exactSum(high.hi, high.lo+low.lo)
}

func (a wide) sub(b wide) wide { return a.add(b.neg()) }

func (a wide) mul(b wide) wide {
	product := float64(a.hi * b.hi)
	rest := math.FMA(a.hi, b.hi, -product)
	return exactSum(product, rest+(float64(a.hi*b.lo)+float64(a.lo*b.hi)))
}

func (a wide) div(b wide) wide {
	first := float64(a.hi / b.hi)
	rest := a.sub(b.mul(wide{hi: first}))
	return exactSum(first, float64(rest.hi/b.hi))
}

func (a wide) sqrt() wide {
	if a.hi == 0 {
		return a
	}
	root := wide{hi: math.Sqrt(a.hi)}
	return root.add(a.sub(root.mul(root)).div(root.add(root)))
}

// scale multiplies by 2^n.
func (a wide) scale(n int) wide { return wide{math.Ldexp(a.hi, n), math.Ldexp(a.lo, n)} }

// inverses[n] is 1/n.
var inverses = func() (table [64]wide) {
	for n := 1; n < len(table); n++ {
		table[n] = one.div(wide{hi: float64(n)})
	}
	return table
}()

// oddSeries is x + x·q/3 + x·q²/5 + ..., for |q| up to 0.04.
func oddSeries(x, q wide) wide {
	var sum wide
	for n := 41; n > 0; n -= 2 {
		sum = sum.mul(q).add(inverses[n])
	}
	return sum.mul(x)
}
