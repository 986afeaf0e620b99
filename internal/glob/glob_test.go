package glob

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tally/internal/redistest"
	"tally/internal/transcript"
)

var examples = []struct {
	pattern, text string
	want          bool
}{
	{"", "", true},
	{"*", "", true},
	{"**", "", false},
	{"", "a", false},
	{"a**", "a", true},
	{"user:*:hits", "user:a:b:hits", true},
	{"*a*b", "aXbXa", false},
	{"h?llo", "hllo", false},
	{"[^a-c]", "d", true},
	{"[c-a]", "b", true},
	{"[ab", "b", true},
	{"[]", "]", false},
	{"[^]", "x", true},
	{"[^", "x", true},
	{"[a-]", "^", true},
	{`[\]]`, "]", true},
	{`\*`, "a", false},
	{`a\`, `a\`, true},
	{"[\x01-\xff]", "\x00", true},
	{"[\x01-\xff]", "a", false},
	{strings.Repeat("*a", maxStars), strings.Repeat("a", maxStars), true},
	{strings.Repeat("*a", maxStars+1), strings.Repeat("a", maxStars+1), false},
}

func TestExamples(t *testing.T) {
	for _, e := range examples {
		if got := Match([]byte(e.pattern), []byte(e.text)); got != e.want {
			t.Errorf("%.40q against %.40q: got %v", e.pattern, e.text, got)
		}
	}
}

func TestBacktrackingPatternTakesPolynomialSteps(t *testing.T) {
	pattern, text := []byte(strings.Repeat("a*", 50)+"b"), bytes.Repeat([]byte("a"), 1000)
	steps := int64(len(pattern) * len(text))
	if matched, finished := MatchWithin(pattern, text, &steps); matched || !finished {
		t.Errorf("matched %v, finished %v", matched, finished)
	}
}

func TestMatchGivesUpWhenItsStepsAreSpent(t *testing.T) {
	pattern := []byte("*[" + strings.Repeat("b", 100) + "]")
	steps := int64(1000)
	matched, finished := MatchWithin(pattern, bytes.Repeat([]byte("a"), 1000), &steps)
	if matched || finished || steps >= 0 || steps < -int64(len(pattern)) {
		t.Errorf("matched %v, finished %v, with %d steps left", matched, finished, steps)
	}
}

func TestAgreesWithRedis(t *testing.T) {
	const seed = 1
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	draw := func(alphabet string, maxLength int) string {
		text := make([]byte, random.IntN(maxLength+1))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	redis := transcript.Connect(t, redistest.Start(t))
	var keys []string
	for range 300 {
		key := draw("aaabb-]^[\\*\x00", 4)
		if redis.Do("SETNX", key, "1").Int == 1 {
			keys = append(keys, key)
		}
	}
	for range 5000 {
		pattern := draw("aab***?[[]]^--\\\x00", 8)
		var want []string
		for _, item := range redis.Do("KEYS", pattern).Items {
			want = append(want, item.Text)
		}
		for _, key := range keys {
			if got := Match([]byte(pattern), []byte(key)); got != slices.Contains(want, key) {
				t.Fatalf("%q against %q: got %v", pattern, key, got)
			}
		}
	}
}

func FuzzMatch(f *testing.F) {
	for _, e := range examples {
		f.Add([]byte(e.pattern), []byte(e.text))
	}
	f.Fuzz(func(t *testing.T, pattern, text []byte) {
		steps := int64((len(pattern) + 1) * (len(text) + 1))
		if _, finished := MatchWithin(pattern, text, &steps); !finished {
			t.Error("took more steps than the product of the lengths")
		}
		var escaped []byte
		for _, c := range text {
			escaped = append(escaped, '\\', c)
		}
		if !Match(escaped, text) {
			t.Error("the text does not match its own escaped form")
		}
	})
}
