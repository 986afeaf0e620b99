package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`plain "é" 日本 \ �`: `plain "é" 日本 \ �`,
		"\x1b[2J\r\n\t":    `\x1b[2J\r\n\t`,
		"\x7f\u009b\x9b":   `\x7f\u009b\x9b`,
		"a\u202eb":         `a\u202eb`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
	if got, want := Lines("a\a\nb\n"), "a\\a\nb\n"; got != want {
		t.Errorf("Lines gave %q, want %q", got, want)
	}
}

func FuzzNothingActsOnATerminal(f *testing.F) {
	for _, seed := range []string{"", "\x1b]0;title\a", "\u009b31m\x7f", "\xff\xfe", "\U000e0001\u202e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encoded, _ := json.Marshal(text)
		document := JSON(string(encoded))
		for _, shown := range []string{Text(text), document} {
			if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Errorf("%q is shown as %q", text, shown)
			}
		}
		var decoded string
		if err := json.Unmarshal([]byte(document), &decoded); err != nil || (utf8.ValidString(text) && decoded != text) {
			t.Errorf("%q came back from %s as %q, %v", text, document, decoded, err)
		}
	})
}
