package portable

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

var functions = []struct {
	name        string
	ours, stock func(x float64) float64
}{
	{"exp", Exp, math.Exp}, {"log", Log, math.Log}, {"log10", Log10, math.Log10},
	{"sin", Sin, math.Sin}, {"cos", Cos, math.Cos}, {"tan", Tan, math.Tan},
	{"asin", Asin, math.Asin}, {"acos", Acos, math.Acos}, {"atan", Atan, math.Atan},
	{"sinh", Sinh, math.Sinh}, {"cosh", Cosh, math.Cosh}, {"tanh", Tanh, math.Tanh},
	{"x^7", func(x float64) float64 { return Pow(x, 7) }, func(x float64) float64 { return math.Pow(x, 7) }},
	{"x^-2.5", func(x float64) float64 { return Pow(x, -2.5) }, func(x float64) float64 { return math.Pow(x, -2.5) }},
	{"-2^x", func(x float64) float64 { return Pow(-2, x) }, func(x float64) float64 { return math.Pow(-2, x) }},
	{"atan2", func(x float64) float64 { return Atan2(-3, x) }, func(x float64) float64 { return math.Atan2(-3, x) }},
}

func samples() []float64 {
	xs := []float64{0, math.Copysign(0, -1), 1, -1, 2, 101, 1e-300, 1e22, math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN()}
	source := rand.NewPCG(1, 2)
	for range 1000 {
		xs = append(xs, math.Ldexp(float64(int64(source.Uint64())>>11), -44-int(source.Uint64()%20)))
	}
	return xs
}

func TestResultsAreNearThoseOfPackageMath(t *testing.T) {
	for _, f := range functions {
		for _, x := range samples() {
			got, want := f.ours(x), f.stock(x)
			near := got == want || math.Abs(got/want-1) < 1e-12 || math.IsNaN(got) && math.IsNaN(want)
			if !near {
				t.Errorf("%s(%v) = %v, want %v", f.name, x, got, want)
			}
		}
	}
}

func TestExactResultsAreExact(t *testing.T) {
	for n := -300; n <= 300; n++ {
		var power float64
		if _, err := fmt.Sscan(fmt.Sprint("1e", n), &power); err != nil {
			t.Fatal(err)
		}
		// 10^23 lies exactly between two float64s.
		if Log10(power) != float64(n) || Pow(10, float64(n)) != power && n != 23 || Pow(2, float64(3*n)) != math.Ldexp(1, 3*n) {
			t.Errorf("n = %d: log10 %v, 10^n %v, 2^3n %v", n, Log10(power), Pow(10, float64(n)), Pow(2, float64(3*n)))
		}
	}
}

// Run with GOAMD64=v3, or on arm64, this fails if the compiler finds something to fuse.
func TestBitsAreTheSameOnEveryCPU(t *testing.T) {
	digest := sha256.New()
	for _, f := range functions {
		for _, x := range samples() {
			fmt.Fprintln(digest, f.ours(x))
		}
	}
	if got, want := fmt.Sprintf("%x", digest.Sum(nil)[:8]), "34abe49eb52f2bdd"; got != want {
		t.Errorf("digest %s, want %s", got, want)
	}
}
