package number

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"tally/internal/redistest"
	"tally/internal/transcript"
)

func mustParse(t testing.TB, text string) Float {
	t.Helper()
	f, ok := ParseFloat([]byte(text))
	if !ok {
		t.Fatalf("refused %q", text)
	}
	return f
}

var sums = []struct{ a, b, want string }{
	{"0.1", "0.2", "0.3"},
	{"1000", "0.1", "1000.09999999999999998"},
	{"18446744073709551616", "1", "18446744073709551616"},
	{"18446744073709551616", "3", "18446744073709551620"},
	{"0.000003814697265625", "0", "0.00000381469726562"},
	{"0.000011444091796875", "0", "0.00001144409179688"},
	{"0.999999999999999999", "0", "1"},
	{"-1e-30", "-0", "0"},
	{"1e30", "0e99999999999999999999", "1000000000000000000024696061952"},
	{"0X1.8P1", "-0x.8", "2.5"},
	{"-.5e+1", "5.", "0"},
	{"1e4932", "1e4932", "inf"},
	{"-INFINITY", "1e4932", "-inf"},
	{"inf", "-inf", "nan"},
	{strings.Repeat("0", maxFloatBytes-1) + "1", "1e-4950", "1"},
}

var refused = []string{
	"", " 1", "1 ", ".", "-", "+-1", "1e", "e1", "1e+", "1_0", "1p3", "0x", "0x.", "0x1p", "0b1", "nan",
	"infin", "1\x00", "1e4933", "1e-4951", "1e999999999999999999999", "0x1p16384", "0x1p-16446",
	"0x1.ffffffffffffffffp16383", strings.Repeat("0", maxFloatBytes+1),
}

func TestSums(t *testing.T) {
	for _, s := range sums {
		if got := string(mustParse(t, s.a).Add(mustParse(t, s.b)).Append([]byte("0"))); got != "0"+s.want {
			t.Errorf("%.40s + %s: got %s, want %s", s.a, s.b, got[1:], s.want)
		}
	}
}

func TestRefusedText(t *testing.T) {
	for _, text := range refused {
		if _, ok := ParseFloat([]byte(text)); ok {
			t.Errorf("accepted %.40q", text)
		}
	}
}

func TestRoundingAtTheEndsOfTheRange(t *testing.T) {
	for text, want := range map[string]Float{
		"0x1.00000000000000000001p-16446": {mantissa: 1, exponent: minExponent},
		"0x3p-16446":                      {mantissa: 2, exponent: minExponent},
		"0x5p-16446":                      {mantissa: 2, exponent: minExponent},
		"0x1.fffffffffffffffep-16383":     {mantissa: 1 << 63, exponent: minExponent},
		"0x1.fffffffffffffffefp16383":     MaxFloat(),
	} {
		if got := mustParse(t, text); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestOrder(t *testing.T) {
	rising := strings.Fields("-inf -1e4932 -2 -1.5 -1e-4950 0 1e-4950 2e-4950 1e-4931 1 1.5 1e4932 inf")
	for i, a := range rising {
		for j, b := range rising {
			if got := mustParse(t, a).Cmp(mustParse(t, b)); got != max(-1, min(i-j, 1)) {
				t.Errorf("comparing %s with %s gave %d", a, b, got)
			}
		}
	}
}

func TestOrdinarySumsDoNotAllocate(t *testing.T) {
	stored, step, out := []byte("76.52"), []byte("-145.94"), make([]byte, 0, 64)
	allocations := testing.AllocsPerRun(10, func() {
		a, _ := ParseFloat(stored)
		b, _ := ParseFloat(step)
		a.Add(b).Append(out)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// randomText favours ties, long digits and the ends of the range.
func randomText(random *rand.Rand) string {
	digits := func(alphabet string, maxLength int) string {
		text := make([]byte, random.IntN(maxLength+1))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	near := func(centres ...int) int { return centres[random.IntN(len(centres))] + random.IntN(41) - 20 }
	const decimal = "0123456789"
	sign := digits("-+", 1)
	switch random.IntN(6) {
	case 0:
		return sign + digits(decimal, 6) + "." + digits(decimal, 3)
	case 1:
		return sign + digits(decimal, 22) + "." + digits(decimal, 22)
	case 2:
		return fmt.Sprintf("%s%s.%se%d", sign, digits("0959", 12), digits(decimal, 9), near(0, 0, 0, 4920, -4945))
	case 3:
		return fmt.Sprintf("%s0x%x.%sp%d", sign, random.Uint64(), digits("08f", 3), near(0, -64, -120, 16310, -16450, -16510))
	case 4:
		return fmt.Sprintf("%s0x%sp%d", sign, digits("ffff01", 18), near(0, -64))
	}
	return digits("01.eEpx-+ inf", 5)
}

func TestAgreesWithRedis(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("Redis computes in 80 bits only on x86")
	}
	const seed = 1
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	redis := transcript.Connect(t, redistest.Start(t))
	for range 8000 {
		a, b := randomText(random), randomText(random)
		x, xOK := ParseFloat([]byte(a))
		y, yOK := ParseFloat([]byte(b))
		got := strconv.Quote(string(x.Add(y).Append(nil)))
		if !xOK || !yOK {
			got = "-ERR value is not a valid float"
		} else if !x.Add(y).IsFinite() {
			got = "-ERR increment would produce NaN or Infinity"
		}
		redis.Do("SET", "n", a)
		if want := redis.Do("INCRBYFLOAT", "n", b).String(); got != want {
			t.Fatalf("%q + %q: got %s, want %s", a, b, got, want)
		}
	}
}

func exact(f Float) *big.Float {
	x := new(big.Float).SetUint64(f.mantissa)
	if f.negative {
		x.Neg(x)
	}
	return x.SetMantExp(x, int(f.exponent))
}

// FuzzFloat compares with math/big, which also sees the bits that 17 decimals hide.
func FuzzFloat(f *testing.F) {
	for _, s := range sums {
		f.Add(s.a, s.b)
	}
	for _, text := range refused {
		f.Add(text, "1")
	}
	random := rand.New(rand.NewPCG(2, 0))
	for range 500 {
		f.Add(randomText(random), randomText(random))
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		x, xOK := ParseFloat([]byte(a))
		y, yOK := ParseFloat([]byte(b))
		difference := x.Sub(y)
		if !xOK || !yOK || !difference.IsFinite() {
			return
		}
		if normal := x.mantissa >= 1<<63; normal {
			if r, ok := new(big.Rat).SetString(a); !ok || new(big.Float).SetPrec(64).SetRat(r).Cmp(exact(x)) != 0 {
				t.Errorf("read %q as %+v", a, x)
			}
		}
		want := new(big.Float).SetPrec(64).Sub(exact(x), exact(y))
		if exact(difference).Cmp(want) != 0 || x.Cmp(y) != want.Sign() {
			t.Errorf("%q - %q gave %+v and compared as %d", a, b, difference, x.Cmp(y))
		}
		wantText := strings.TrimSuffix(strings.TrimRight(want.Text('f', 17), "0"), ".")
		if wantText == "-0" {
			wantText = "0"
		}
		if got := string(difference.Append(nil)); got != wantText {
			t.Errorf("%q - %q printed as %s, want %s", a, b, got, wantText)
		}
	})
}

func BenchmarkIncrement(b *testing.B) {
	for name, stored := range map[string]string{
		"short":    "1000.25",
		"drifted":  "1000.09999999999999998",
		"longest":  strings.Repeat("7", 4900) + "." + strings.Repeat("7", 200),
		"smallest": "1." + strings.Repeat("7", 5100) + "e-4940",
	} {
		b.Run(name, func(b *testing.B) {
			text, step := []byte(stored), mustParse(b, "0.1")
			var out []byte
			for b.Loop() {
				f, _ := ParseFloat(text)
				out = f.Add(step).Append(out[:0])
			}
		})
	}
}
