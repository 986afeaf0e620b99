package stdlib

import (
	"math"

	"tally/fsm/internal/script/portable"
	"tally/fsm/internal/script/vm"
)

const (
	radiansPerDegree float64 = math.Pi / 180
	circularWork             = 3 * portable.Work // the angle is reduced in long arithmetic
)

// Package math is used only where IEEE 754 leaves one possible result.
var mathLibrary = vm.NewLibrary(map[string]vm.Builtin{
	"abs": unary(0, math.Abs), "ceil": unary(0, math.Ceil), "floor": unary(0, math.Floor), "sqrt": unary(0, math.Sqrt),
	"deg": unary(0, func(x float64) float64 { return x / radiansPerDegree }),
	"rad": unary(0, func(x float64) float64 { return x * radiansPerDegree }),

	"exp": unary(portable.Work, portable.Exp), "log": unary(portable.Work, portable.Log), "log10": unary(portable.Work, portable.Log10),
	"sin": unary(circularWork, portable.Sin), "cos": unary(circularWork, portable.Cos), "tan": unary(circularWork, portable.Tan),
	"asin": unary(portable.Work, portable.Asin), "acos": unary(portable.Work, portable.Acos), "atan": unary(portable.Work, portable.Atan),
	"sinh": unary(2*portable.Work, portable.Sinh), "cosh": unary(2*portable.Work, portable.Cosh), "tanh": unary(2*portable.Work, portable.Tanh),

	"atan2": atan2, "fmod": fmod, "mod": fmod, "frexp": frexp, "ldexp": ldexp, "modf": modf, "pow": pow,
	"max":    extreme(func(x, best float64) bool { return x > best }),
	"min":    extreme(func(x, best float64) bool { return x < best }),
	"random": random, "randomseed": randomSeed,
}, map[string]vm.Value{"huge": vm.Number(math.Inf(1)), "pi": vm.Number(math.Pi)})

func unary(work int, f func(float64) float64) vm.Builtin {
	return func(t *vm.Thread) int {
		t.Spend(work)
		return t.Return(vm.Number(f(t.CheckNumber(1))))
	}
}

func extreme(better func(x, best float64) bool) vm.Builtin {
	return func(t *vm.Thread) int {
		t.SpendValues(t.Count())
		best := t.CheckNumber(1)
		for i := 2; i <= t.Count(); i++ {
			if x := t.CheckNumber(i); better(x, best) {
				best = x
			}
		}
		return t.Return(vm.Number(best))
	}
}

func pow(t *vm.Thread) int { return t.Return(vm.Number(t.Pow(t.CheckNumber(1), t.CheckNumber(2)))) }

func atan2(t *vm.Thread) int {
	t.Spend(portable.Work)
	return t.Return(vm.Number(portable.Atan2(t.CheckNumber(1), t.CheckNumber(2))))
}

func fmod(t *vm.Thread) int {
	x, y := t.CheckNumber(1), t.CheckNumber(2)
	_, high := math.Frexp(x)
	_, low := math.Frexp(y)
	t.Spend(max(high-low, 0) / 2) // math.Mod subtracts once for each bit
	return t.Return(vm.Number(math.Mod(x, y)))
}

func frexp(t *vm.Thread) int {
	fraction, exponent := math.Frexp(t.CheckNumber(1))
	return t.Return(vm.Number(fraction), vm.Number(exponent))
}

func ldexp(t *vm.Thread) int { return t.Return(vm.Number(math.Ldexp(t.CheckNumber(1), t.CheckInt(2)))) }

func modf(t *vm.Thread) int {
	whole, fraction := math.Modf(t.CheckNumber(1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	return t.Return(vm.Number(whole), vm.Number(fraction))
}

// generator is POSIX's lrand48, as in Redis, so that a script which seeds it draws the same numbers as there.
type generator struct {
	state  uint64 // the low 48 bits count
	seeded bool
}

func random(t *vm.Thread) int {
	g := vm.Local[generator](t)
	if !g.seeded {
		// Spread neighbouring seeds, such as log indexes, over the whole state.
		mixed := (t.Seed ^ t.Seed>>31) * 0x9e3779b97f4a7c15
		*g = generator{(mixed ^ mixed>>32) * 0x9e3779b97f4a7c15 >> 16, true}
	}
	g.state = g.state*0x5deece66d + 0xb
	fraction := float64(g.state>>17&math.MaxInt32%math.MaxInt32) / math.MaxInt32

	low := 1
	switch t.Count() {
	case 0:
		return t.Return(vm.Number(fraction))
	case 1:
	case 2:
		low = t.CheckInt(1)
	default:
		t.Errorf("wrong number of arguments")
	}
	high := t.CheckInt(t.Count())
	if low > high {
		t.ArgError(t.Count(), "interval is empty")
	}
	return t.Return(vm.Number(math.Floor(fraction*float64(high-low+1)) + float64(low)))
}

func randomSeed(t *vm.Thread) int {
	*vm.Local[generator](t) = generator{uint64(uint32(t.CheckInt(1)))<<16 | 0x330e, true}
	return 0
}
