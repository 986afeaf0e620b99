package frame

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strings"
)

var httpVersion = regexp.MustCompile(` HTTP/\d(\.\d)?$`)

// isHTTP knows a request line, and the two words on which Redis hangs up. A web page can make
// a browser send a request, with commands in its body, to a port on loopback.
func isHTTP(line []byte) bool {
	first, _, _ := bytes.Cut(line, []byte(" "))
	return bytes.EqualFold(first, []byte("post")) || bytes.EqualFold(first, []byte("host:")) ||
		bytes.Count(line, []byte(" ")) == 2 && httpVersion.Match(line)
}

// splitInline appends the words of a line, by Redis's rules of quoting. It unquotes in place.
// redcon's own splitter has other rules, and takes memory quadratic in the line's length.
func splitInline(args [][]byte, line []byte) ([][]byte, error) {
	line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
	if len(line) > MaxInlineBytes {
		return nil, errLargeInline
	}
	if isHTTP(line) {
		return nil, errHTTP
	}
	for {
		for len(line) > 0 && isSpace(line[0]) {
			line = line[1:]
		}
		if len(line) == 0 {
			return args, nil
		}
		word, rest, ok := cutWord(line)
		if !ok {
			return nil, errQuotes
		}
		args, line = append(args, word), rest
	}
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func cutWord(line []byte) (word, rest []byte, ok bool) {
	for i, c := range line {
		switch c {
		case ' ', '\t', '\r':
			return line[:i], line[i:], true
		case '"', '\'':
			return cutQuoted(line[:i], line[i+1:], c)
		}
	}
	return line, nil, true
}

// cutQuoted appends text up to the closing quote, which must end the word.
func cutQuoted(word, text []byte, quote byte) (whole, rest []byte, ok bool) {
	for len(text) > 0 {
		c, size := text[0], 1
		switch {
		case c == quote:
			return word, text[1:], len(text) == 1 || isSpace(text[1])
		case c == '\\' && len(text) > 1 && (quote == '"' || text[1] == quote):
			c, size = unescape(text)
		}
		word, text = append(word, c), text[size:]
	}
	return nil, nil, false
}

func unescape(text []byte) (c byte, size int) {
	if len(text) >= len(`\x00`) && text[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], len(`\x00`)
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
