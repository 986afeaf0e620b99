package client

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

var longText = strings.Repeat("x", 49152)

var rendered = map[string]string{
	"+OK\r\n":                          "+OK",
	"-ERR no\r\n":                      "-ERR no",
	":-9223372036854775808\r\n":        ":-9223372036854775808",
	"$0\r\n\r\n":                       `""`,
	"$7\r\n\"\\\r\n\x00\x7f\xff\r\n":   `"\"\\\r\n\u0000\u007f\u00ff"`,
	"$-1\r\n":                          "nil",
	"*-1\r\n":                          "nil-array",
	"*3\r\n*0\r\n_\r\n*1\r\n:1\r\n":    "[[], nil, [:1]]",
	"%1\r\n,1.5\r\n~2\r\n#t\r\n#f\r\n": "%[,1.5, ~[#t, #f]]",
	">2\r\n(12\r\n=5\r\ntxt:a\r\n":     `>[(12, ="txt:a"]`,
	"+" + longText + "\r\n":            "+" + longText,
	"$49152\r\n" + longText + "\r\n":   `"` + longText + `"`,
}

var broken = []string{
	"\r\n", "+OK\n", "HTTP/1.1 400 Bad Request\r\n", ":\r\n", ":9223372036854775808\r\n", "#x\r\n", "_x\r\n",
	"$-2\r\n", "$1\r\nab\r\n", "$9223372036854775807\r\n", "%9223372036854775807\r\n",
}

func TestEveryKindIsReadAndRendered(t *testing.T) {
	for input, want := range rendered {
		values, err := Parse([]byte(input + input))
		if err != nil || len(values) != 2 || values[1].String() != want {
			t.Errorf("%.40q: got %.40v, %v", input, values, err)
		}
	}
}

func TestACutReplyIsNotAnOrdinaryEnd(t *testing.T) {
	for input := range rendered {
		for length := 1; length < min(len(input), 40); length++ {
			if _, err := Parse([]byte(input[:length])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%q: got %v", input[:length], err)
			}
		}
	}
}

func TestBrokenRepliesAreRefused(t *testing.T) {
	for _, input := range broken {
		if _, err := Parse([]byte(input)); !errors.Is(err, ErrProtocol) {
			t.Errorf("%.40q: got %v", input, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for input := range rendered {
		f.Add(input)
	}
	for _, input := range broken {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		whole, wholeErr := NewReader(strings.NewReader(input)).Read()
		trickled, trickledErr := NewReader(iotest.OneByteReader(strings.NewReader(input))).Read()
		if !reflect.DeepEqual(whole, trickled) || (wholeErr == nil) != (trickledErr == nil) {
			t.Errorf("at once: %v, %v; byte by byte: %v, %v", whole, wholeErr, trickled, trickledErr)
		}
	})
}
