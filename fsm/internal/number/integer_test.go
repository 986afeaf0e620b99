package number

import (
	"strconv"
	"testing"
)

func FuzzParseInt(f *testing.F) {
	for _, text := range []string{
		"0", "7", "-7", "", "-", "+1", "01", "-0", "-01", " 1", "1 ", "1.0", "1_0", "1\x00",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
		"9999999999999999999", "18446744073709551617",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Errorf("%q: got %d, %v", text, got, ok)
		}
	})
}
