package cjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"tally/fsm/internal/script/vm"
)

// Kinds of token, named as CJSON's errors name them. The kind of a bad token says what is wrong with it.
const (
	tokenObjectBegin = "T_OBJ_BEGIN"
	tokenObjectEnd   = "T_OBJ_END"
	tokenArrayBegin  = "T_ARR_BEGIN"
	tokenArrayEnd    = "T_ARR_END"
	tokenString      = "T_STRING"
	tokenNumber      = "T_NUMBER"
	tokenBoolean     = "T_BOOLEAN"
	tokenNull        = "T_NULL"
	tokenColon       = "T_COLON"
	tokenComma       = "T_COMMA"
	tokenEnd         = "T_END"
)

type token struct {
	kind   string
	offset int
	value  vm.Value // of a scalar; else nil
}

var punctuation = [256]string{
	'{': tokenObjectBegin, '}': tokenObjectEnd, '[': tokenArrayBegin, ']': tokenArrayEnd,
	':': tokenColon, ',': tokenComma, 0: tokenEnd,
}

// at reads the text as C does, with a zero byte behind it.
func (d *decoder) at(offset int) byte {
	if offset < len(d.text) {
		return d.text[offset]
	}
	return 0
}

// take makes a token of the next size bytes.
func (d *decoder) take(size int, kind string, value vm.Value) token {
	d.offset += size
	return token{kind, d.offset - size, value}
}

func (d *decoder) scan() token {
	d.t.Spend(1)
	d.offset = d.skip(d.offset, " \t\n\r")
	c := d.at(d.offset)
	if kind := punctuation[c]; kind != "" {
		return d.take(1, kind, nil)
	}
	switch rest := d.text[d.offset:]; {
	case c == '"':
		return d.scanString()
	case strings.HasPrefix(rest, "true"):
		return d.take(4, tokenBoolean, vm.Bool(true))
	case strings.HasPrefix(rest, "false"):
		return d.take(5, tokenBoolean, vm.Bool(false))
	case strings.HasPrefix(rest, "null"):
		return d.take(4, tokenNull, vm.Null)
	case c == '-' || isDigit(c), d.get(decodeInvalid) == on && (c == '+' || d.wordAt(d.offset, "inf", "nan") > 0):
		return d.scanNumber()
	}
	return token{kind: "invalid token", offset: d.offset}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// skip returns the offset of the first byte that is not in set.
func (d *decoder) skip(offset int, set string) int {
	for strings.IndexByte(set, d.at(offset)) >= 0 {
		offset++
	}
	return offset
}

// wordAt returns the length of the first of words that stands at offset in any case, or 0.
func (d *decoder) wordAt(offset int, words ...string) int {
	for _, word := range words {
		if end := offset + len(word); end <= len(d.text) && strings.EqualFold(d.text[offset:end], word) {
			return len(word)
		}
	}
	return 0
}

// scanNumber takes as much as C's strtod would.
func (d *decoder) scanNumber() token {
	start := d.offset + d.wordAt(d.offset, "-", "+")
	end := start + d.wordAt(start, "infinity", "inf", "nan")
	standard := end == start && (d.at(start) != '0' || !isDigit(d.at(start+1)) && d.at(start+1)|0x20 != 'x')
	if end == start && d.wordAt(start, "0x") > 0 {
		end = d.numeralEnd(start+2, "0123456789abcdefABCDEF", "p")
		if end == start+2 {
			end = start
		}
	}
	if end == start {
		end = d.numeralEnd(start, "0123456789", "e")
	}
	n, ok := d.t.ParseNumber(d.text[d.offset:end])
	if !ok || !standard && d.get(decodeInvalid) == off {
		return token{kind: "invalid number", offset: d.offset}
	}
	return d.take(end-d.offset, tokenNumber, vm.Number(n))
}

// numeralEnd passes over digits, a fraction and an exponent. It returns start if there is no digit.
func (d *decoder) numeralEnd(start int, digits, exponentMark string) int {
	end := d.skip(start, digits)
	if d.at(end) == '.' {
		if end = d.skip(end+1, digits); end == start+1 {
			return start
		}
	}
	if end > start && d.wordAt(end, exponentMark) > 0 {
		if first := end + 1 + d.wordAt(end+1, "-", "+"); isDigit(d.at(first)) {
			return d.skip(first, "0123456789")
		}
	}
	return end
}

func (d *decoder) scanString() token {
	var unescaped *vm.Buffer // nil until the first escape
	copied := d.offset + 1
	for i := copied; ; i++ {
		switch d.at(i) {
		case 0:
			return token{kind: "unexpected end of string", offset: i}
		case '"':
			if unescaped == nil {
				return d.take(i+1-d.offset, tokenString, d.t.Substring(d.text[copied:i]))
			}
			unescaped.Add(d.text[copied:i])
			return d.take(i+1-d.offset, tokenString, unescaped.Value())
		case '\\':
			text, size, problem := d.escapeAt(i)
			if problem != "" {
				return token{kind: problem, offset: i}
			}
			if unescaped == nil {
				unescaped = d.t.NewBuffer()
			}
			d.t.Spend(1)
			unescaped.Add(d.text[copied:i])
			unescaped.Add(text)
			copied, i = i+size, i+size-1
		}
	}
}

func (d *decoder) escapeAt(offset int) (text string, size int, problem string) {
	if i := strings.IndexByte(escapeLetters, d.at(offset+1)); i >= 0 {
		return escapedBytes[i : i+1], 2, ""
	}
	if d.at(offset+1) != 'u' {
		return "", 0, "invalid escape code"
	}
	r, size := d.codeUnitAt(offset), len(`\u0000`)
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, d.codeUnitAt(offset+size)), 2*size; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return "", 0, "invalid unicode escape code"
	}
	return string(r), size, ""
}

// codeUnitAt reads \uXXXX, or returns -1.
func (d *decoder) codeUnitAt(offset int) rune {
	if offset+6 <= len(d.text) && d.text[offset:offset+2] == `\u` {
		if unit, err := strconv.ParseUint(d.text[offset+2:offset+6], 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}
