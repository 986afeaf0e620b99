// Package pattern matches Lua 5.1's patterns within a budget of steps.
package pattern

import (
	"errors"
	"strings"
)

const (
	maxCaptures = 32
	maxDepth    = 200 // of pending choices and captures
)

// Special values of Capture.End.
const (
	Position   = -1 // the capture is (), which gives its place
	Unfinished = -2
)

// ErrTooSlow says that the steps ran out.
var ErrTooSlow = errors.New("pattern needs too many steps")

// Capture is the part Subject[Start:End].
type Capture struct{ Start, End int }

// Matcher looks for a pattern in a subject.
type Matcher struct {
	Subject  string
	Pattern  string    // without an anchoring ^
	Steps    int       // left to spend; a step is about one byte of pattern tried against one of subject
	Captures []Capture // of the last match
}

const noMatch = -1

// fault is the panic that ends a match.
type fault struct{ error }

func fail(problem string) { panic(fault{errors.New(problem)}) }

// Find returns the first match that starts at from or, unless anchored, later. start is -1 if there is none.
// As in Lua, a malformed pattern is an error only when matching reaches the malformed part.
func (m *Matcher) Find(from int, anchored bool) (start, end int, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			f, ok := cause.(fault)
			if !ok {
				panic(cause)
			}
			start, end, err = noMatch, noMatch, f.error
		}
	}()
	for start = from; start <= len(m.Subject) && (start == from || !anchored); start++ {
		m.Captures = m.Captures[:0]
		if end = m.match(start, 0, 0); end != noMatch {
			return start, end, nil
		}
	}
	return noMatch, noMatch, nil
}

func (m *Matcher) spend(steps int) {
	if m.Steps -= steps; m.Steps < 0 {
		panic(fault{ErrTooSlow})
	}
}

// match returns where Pattern[p:] ends when it is laid on Subject[s:].
func (m *Matcher) match(s, p, depth int) int {
	if depth > maxDepth {
		fail("pattern too complex")
	}
	for s != noMatch {
		m.spend(1)
		switch rest := m.Pattern[p:]; {
		case rest == "":
			return s
		case rest == "$":
			return endIf(s == len(m.Subject), s)
		case strings.HasPrefix(rest, "()"):
			return m.open(Capture{s, Position}, p+2, depth)
		case rest[0] == '(':
			return m.open(Capture{s, Unfinished}, p+1, depth)
		case rest[0] == ')':
			return m.close(s, p+1, depth)
		case strings.HasPrefix(rest, "%b"):
			s, p = m.balanced(s, rest[2:]), p+4
		case strings.HasPrefix(rest, "%f"):
			s, p = m.frontier(s, p+2)
		case len(rest) > 1 && rest[0] == '%' && isDigit(rest[1]):
			s, p = m.repeated(s, int(rest[1])-'1'), p+2
		default:
			class := m.classAt(p)
			p += len(class)
			if p < len(m.Pattern) && strings.IndexByte("?*+-", m.Pattern[p]) >= 0 {
				return m.quantified(s, class, p, depth)
			}
			s = endIf(m.accepts(class, s), s+1)
		}
	}
	return noMatch
}

func endIf(matched bool, end int) int {
	if matched {
		return end
	}
	return noMatch
}

// quantified matches a class under the quantifier at p, and then the rest of the pattern.
func (m *Matcher) quantified(s int, class string, p, depth int) int {
	quantifier := m.Pattern[p]
	if quantifier == '-' {
		for ; ; s++ {
			if end := m.match(s, p+1, depth+1); end != noMatch || !m.accepts(class, s) {
				return end
			}
		}
	}
	fewest, count := 0, 0
	if quantifier == '+' {
		fewest = 1
	}
	for (quantifier != '?' || count == 0) && m.accepts(class, s+count) {
		count++
	}
	for ; count >= fewest; count-- {
		if end := m.match(s+count, p+1, depth+1); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *Matcher) open(c Capture, p, depth int) int {
	n := len(m.Captures)
	if n == maxCaptures {
		fail("too many captures")
	}
	m.Captures = append(m.Captures, c)
	end := m.match(c.Start, p, depth+1)
	if end == noMatch {
		m.Captures = m.Captures[:n]
	}
	return end
}

func (m *Matcher) close(s, p, depth int) int {
	i := len(m.Captures) - 1
	for i >= 0 && m.Captures[i].End != Unfinished {
		i--
	}
	if i < 0 {
		fail("invalid pattern capture")
	}
	m.Captures[i].End = s
	end := m.match(s, p, depth+1)
	if end == noMatch {
		m.Captures[i].End = Unfinished
	}
	return end
}

// balanced matches %bxy, where pair starts with xy.
func (m *Matcher) balanced(s int, pair string) int {
	if len(pair) < 2 {
		fail("unbalanced pattern")
	}
	if s == len(m.Subject) || m.Subject[s] != pair[0] {
		return noMatch
	}
	for open, i := 1, s+1; i < len(m.Subject); i++ {
		m.spend(1)
		switch m.Subject[i] {
		case pair[1]:
			if open--; open == 0 {
				return i + 1
			}
		case pair[0]:
			open++
		}
	}
	return noMatch
}

// frontier matches %f with the set at p: the place where the subject enters the set.
func (m *Matcher) frontier(s, p int) (end, next int) {
	if !strings.HasPrefix(m.Pattern[p:], "[") {
		fail("missing '[' after '%f' in pattern")
	}
	set := m.classAt(p)
	var before, after byte
	if s > 0 {
		before = m.Subject[s-1]
	}
	if s < len(m.Subject) {
		after = m.Subject[s]
	}
	return endIf(!inSet(set, before) && inSet(set, after), s), p + len(set)
}

// repeated matches the text of an earlier capture.
func (m *Matcher) repeated(s, i int) int {
	if i < 0 || i >= len(m.Captures) || m.Captures[i].End == Unfinished {
		fail("invalid capture index")
	}
	c := m.Captures[i]
	if c.End == Position {
		return noMatch
	}
	m.spend((c.End - c.Start) / 16)
	return endIf(strings.HasPrefix(m.Subject[s:], m.Subject[c.Start:c.End]), s+c.End-c.Start)
}
