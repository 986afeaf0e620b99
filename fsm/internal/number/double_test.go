package number

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestScoresAndBoundsAreReadAsRedisReadsThem(t *testing.T) {
	const refused = "refused"
	show := func(n float64, ok bool) string {
		if !ok {
			return refused
		}
		return string(AppendDouble(nil, n))
	}
	for text, want := range map[string][2]string{
		"7": {"7", "7"}, "-0": {"-0", "-0"}, "+.5e1": {"5", "5"}, "5.": {"5", "5"}, "0x10": {"16", "16"}, "-0X1.8P1": {"-3", "-3"},
		"0x1e": {"30", "30"}, "-Infinity": {"-inf", "-inf"}, "5e-324": {"5e-324", "5e-324"}, "0e999": {"0", "0"},
		"": {refused, "0"}, " 1": {refused, "1"}, "1\x00x": {refused, "1"}, "1e999": {refused, "inf"}, "1e-999": {refused, "0"},
		" ": {refused, refused}, "1 ": {refused, refused}, "nan": {refused, refused}, "1_0": {refused, refused},
		"0x": {refused, refused}, "1e": {refused, refused}, "--1": {refused, refused}, "infin": {refused, refused},
	} {
		if got := [2]string{show(ParseDouble([]byte(text))), show(ParseBound([]byte(text)))}; got != want {
			t.Errorf("%q is the score %s and the bound %s, want %s", text, got[0], got[1], want)
		}
	}
}

func TestAPrintedScoreReadsBackTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		for _, n := range []float64{math.Float64frombits(random.Uint64()), random.NormFloat64() * math.Pow10(random.IntN(50)-25)} {
			text := AppendDouble(nil, n)
			if back, ok := ParseDouble(text); len(text) >= MaxDoubleBytes || ok == math.IsNaN(n) || ok && back != n {
				t.Fatalf("%v is printed as %s, which reads as %v", n, text, back)
			}
		}
	}
}
