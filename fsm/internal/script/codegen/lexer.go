package codegen

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"tally/fsm/internal/script/vm"
)

// lexer reads a chunk by Lua 5.1's rules, and spells it so that gopher-lua's lexer finds the same tokens on the
// same lines. That lexer ends numbers in other places, wraps escapes above 255, and knows fewer comments and spaces.
type lexer struct {
	rest string
	line int
	out  strings.Builder
}

// lexicalError is in Lua's words.
type lexicalError struct {
	line          int
	problem, near string
}

func (e *lexicalError) Error() string {
	near, _, _ := strings.Cut(e.near, "\x00")
	return fmt.Sprintf("%d: %s near '%s'", e.line, e.problem, near[:min(len(near), maxQuotedBytes)])
}

const (
	maxQuotedBytes = 80
	endOfText      = "<eof>"
	digits         = "0123456789"
)

// respell gives the text that comes before the error, if there is one.
func respell(text string) (string, error) {
	l := lexer{rest: text, line: 1}
	l.out.Grow(len(text))
	for l.rest != "" {
		if err := l.next(); err != nil {
			return l.out.String(), err
		}
	}
	return l.out.String(), nil
}

func (l *lexer) next() error {
	switch first := l.rest[0]; {
	case l.takeLineBreak():
		l.out.WriteByte('\n')
	case first == '\v' || first == '\f':
		l.take(1)
		l.out.WriteByte(' ')
	case strings.HasPrefix(l.rest, "--"):
		return l.comment()
	case first == '"' || first == '\'':
		return l.verbatim(l.quotedString)
	case strings.HasPrefix(l.rest, "[[") || strings.HasPrefix(l.rest, "[="):
		return l.verbatim(l.longString)
	case l.has(0, digits) || first == '.' && l.has(1, digits):
		return l.number()
	case strings.HasPrefix(l.rest, "..."):
		l.out.WriteString(l.take(3))
	case strings.HasPrefix(l.rest, ".."):
		l.out.WriteString(l.take(2))
	default:
		l.out.WriteString(l.take(max(l.skip(0, vm.NameBytes), 1)))
	}
	return nil
}

func (l *lexer) fail(problem, near string) error { return &lexicalError{l.line, problem, near} }

func (l *lexer) take(n int) (taken string) {
	taken, l.rest = l.rest[:n], l.rest[n:]
	return taken
}

func (l *lexer) has(at int, anyOf string) bool {
	return at < len(l.rest) && strings.IndexByte(anyOf, l.rest[at]) >= 0
}

// skip gives the first place from at on whose byte is none of these.
func (l *lexer) skip(at int, anyOf string) int {
	for l.has(at, anyOf) {
		at++
	}
	return at
}

// takeLineBreak counts \n\r and \r\n as one.
func (l *lexer) takeLineBreak() bool {
	if !l.has(0, "\r\n") {
		return false
	}
	if first := l.take(1); l.has(0, "\r\n") && l.rest[0] != first[0] {
		l.take(1)
	}
	l.line++
	return true
}

// verbatim copies a token that gopher-lua reads rightly once read has found it sound.
func (l *lexer) verbatim(read func() error) error {
	start := l.rest
	err := read()
	if err == nil {
		l.out.WriteString(start[:len(start)-len(l.rest)])
	}
	return err
}

func (l *lexer) number() error {
	end := l.skip(0, digits+".")
	if l.has(end, "eE") {
		if end++; l.has(end, "+-") {
			end++
		}
	}
	numeral := l.take(l.skip(end, vm.NameBytes))
	n, ok := vm.ParseNumber(numeral)
	switch {
	case !ok:
		return l.fail("malformed number", numeral)
	case !strings.ContainsAny(numeral, "pP"):
		l.out.WriteString(numeral)
	case math.IsInf(n, 0):
		l.out.WriteString("1e999")
	default:
		// With an exponent, so that a dot behind it starts another token.
		l.out.WriteString(strconv.FormatFloat(n, 'e', -1, 64))
	}
	return nil
}

// quotedString builds the string's value only because an error quotes it.
func (l *lexer) quotedString() error {
	quote := l.take(1)
	value := []byte(quote)
	for {
		switch {
		case l.rest == "":
			return l.fail("unfinished string", endOfText)
		case l.has(0, "\r\n"):
			return l.fail("unfinished string", string(value))
		}
		switch next := l.take(1); {
		case next == quote:
			return nil
		case next != `\`:
			value = append(value, next...)
		case l.rest != "":
			code := l.escape()
			if code > math.MaxUint8 {
				return l.fail("escape sequence too large", string(value))
			}
			value = append(value, byte(code))
		}
	}
}

// escape reads what follows a backslash.
func (l *lexer) escape() (code int) {
	const letters, controls, maxDigits = "abfnrtv", "\a\b\f\n\r\t\v", 3
	switch {
	case l.takeLineBreak():
		return '\n'
	case l.has(0, letters):
		return int(controls[strings.Index(letters, l.take(1))])
	case !l.has(0, digits):
		return int(l.take(1)[0])
	}
	for i := 0; i < maxDigits && l.has(0, digits); i++ {
		code = 10*code + int(l.take(1)[0]-'0')
	}
	return code
}

// opening gives the length of a long bracket such as [==[, or 0 if none comes next.
func (l *lexer) opening() int {
	if end := l.skip(1, "="); l.has(0, "[") && l.has(end, "[") {
		return end + 1
	}
	return 0
}

func (l *lexer) longString() error {
	if l.opening() == 0 {
		return l.fail("invalid long string delimiter", l.rest[:l.skip(1, "=")])
	}
	return l.bracketed("string")
}

func (l *lexer) bracketed(what string) error {
	closing := strings.ReplaceAll(l.take(l.opening()), "[", "]")
	for {
		switch {
		case l.rest == "":
			return l.fail("unfinished long "+what, endOfText)
		case l.rest[0] == ']' && l.skip(1, "=") == len(closing)-1 && strings.HasPrefix(l.rest, closing):
			l.take(len(closing))
			return nil
		case !l.takeLineBreak():
			l.take(1)
		}
	}
}

// comment leaves a space and the comment's line breaks.
func (l *lexer) comment() error {
	l.take(len("--"))
	firstLine := l.line
	if l.opening() == 0 {
		for l.rest != "" && !l.has(0, "\r\n") {
			l.take(1)
		}
	} else if err := l.bracketed("comment"); err != nil {
		return err
	}
	l.out.WriteString(" " + strings.Repeat("\n", l.line-firstLine))
	return nil
}
