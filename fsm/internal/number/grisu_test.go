package number

import (
	"math"
	"math/big"
	"strconv"
	"testing"
)

func TestScalesArePowersOfTen(t *testing.T) {
	for i, got := range scales {
		power, _, err := big.ParseFloat("1e"+strconv.Itoa(lowestScale+i*scaleStep), 10, 64, big.ToNearestEven)
		if err != nil {
			t.Fatal(err)
		}
		if want, _ := power.SetMantExp(power, 64-power.MantExp(nil)).Uint64(); got != want {
			t.Errorf("scale %d is %#x, want %#x", i, got, want)
		}
	}
}

func TestScoresHaveRedisDigitsAndScriptsTheFewest(t *testing.T) {
	for n, want := range map[float64][2]string{
		1e23:            {"99999999999999990000000", "1e+23"},
		-0.000123:       {"-0.000123", "-0.000123"},
		1.5e-7:          {"1.5e-7", "1.5e-7"},
		1 << 63:         {"9223372036854776000", "9223372036854776000"},
		math.MaxFloat64: {"1.7976931348623157e+308", "1.7976931348623157e+308"},
	} {
		if got := [2]string{string(AppendDouble(nil, n)), string(AppendShortest(nil, n))}; got != want {
			t.Errorf("%v is printed as %q, want %q", n, got, want)
		}
	}
}
