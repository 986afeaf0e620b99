package stdlib

import (
	"strings"

	"tally/fsm/internal/script/pattern"
	"tally/fsm/internal/script/vm"
)

const stepsPerWork = 6

// search is a pattern at work on a subject, and its latest match.
type search struct {
	pattern.Matcher
	anchored   bool
	start, end int
}

// newSearch takes the subject and the pattern from the arguments. A pattern ends at a zero byte, as in Lua 5.1.
func newSearch(t *vm.Thread, mayAnchor bool) *search {
	s := &search{Matcher: pattern.Matcher{Subject: t.CheckString(1), Pattern: t.CheckString(2)}}
	t.Spend(2)
	t.SpendBytes(len(s.Pattern))
	s.Pattern, _, _ = strings.Cut(s.Pattern, "\x00")
	if mayAnchor {
		s.Pattern, s.anchored = strings.CutPrefix(s.Pattern, "^")
	}
	return s
}

// find reports whether there is a match from that offset on.
func (s *search) find(t *vm.Thread, from int) bool {
	budget := (t.WorkLeft() + 1) * stepsPerWork // so that running out of steps overspends
	s.Steps = budget
	var err error
	s.start, s.end, err = s.Find(from, s.anchored)
	t.Spend(1 + (budget-s.Steps)/stepsPerWork)
	if err != nil {
		t.Errorf("%s", err)
	}
	return s.start >= 0
}

// resume is where to look after the latest match: never at the same place again.
func (s *search) resume() int { return max(s.end, s.start+1) }

// capture counts from 0. A pattern without captures captures the whole match.
func (s *search) capture(t *vm.Thread, i int) vm.Value {
	t.Spend(1)
	if i == 0 && len(s.Captures) == 0 {
		return t.Substring(s.Subject[s.start:s.end])
	}
	if i >= len(s.Captures) {
		t.Errorf("invalid capture index")
	}
	c := s.Captures[i]
	switch c.End {
	case pattern.Unfinished:
		t.Errorf("unfinished capture")
	case pattern.Position:
		return vm.Number(c.Start + 1)
	}
	return t.Substring(s.Subject[c.Start:c.End])
}

func (s *search) captures(t *vm.Thread, atLeast int) []vm.Value {
	values := make([]vm.Value, max(len(s.Captures), atLeast))
	for i := range values {
		values[i] = s.capture(t, i)
	}
	return values
}

// startOffset reads the optional third argument of find and match.
func startOffset(t *vm.Thread, subject string) int {
	return min(max(fromStart(t.OptInt(3, 1), subject)-1, 0), len(subject))
}

func find(t *vm.Thread) int {
	s := newSearch(t, true)
	from := startOffset(t, s.Subject)
	t.Spend(len(s.Pattern) / 16)
	if vm.Truthy(t.Arg(4)) || !s.anchored && !strings.ContainsAny(s.Pattern, "^$*+?.([%-") {
		return findPlain(t, s.Subject, t.CheckString(2), from)
	}
	if !s.find(t, from) {
		return t.Return(vm.Nil)
	}
	return t.Return(vm.Number(s.start+1), vm.Number(s.end)) + t.Return(s.captures(t, 0)...)
}

// findPlain pays for each place that it tries, since strings.Index can take quadratic time.
func findPlain(t *vm.Thread, subject, wanted string, from int) int {
	for ; from+len(wanted) <= len(subject); from++ {
		if wanted != "" {
			skipped := strings.IndexByte(subject[from:], wanted[0])
			if skipped < 0 {
				t.SpendBytes(len(subject) - from)
				break
			}
			from += skipped
			t.Spend(1)
			t.SpendBytes(skipped + len(wanted))
		}
		if strings.HasPrefix(subject[from:], wanted) {
			return t.Return(vm.Number(from+1), vm.Number(from+len(wanted)))
		}
	}
	return t.Return(vm.Nil)
}

func match(t *vm.Thread) int {
	s := newSearch(t, true)
	if !s.find(t, startOffset(t, s.Subject)) {
		return t.Return(vm.Nil)
	}
	return t.Return(s.captures(t, 1)...)
}

func gmatch(t *vm.Thread) int {
	s, from := newSearch(t, false), 0
	t.Allocate(768) // with room for all captures
	return t.Return(vm.NewFunction(func(t *vm.Thread) int {
		if !s.find(t, from) {
			return 0
		}
		from = s.resume()
		return t.Return(s.captures(t, 1)...)
	}))
}

func gsub(t *vm.Thread) int {
	s, replacement := newSearch(t, true), t.Arg(3)
	limit := t.OptInt(4, len(s.Subject)+1)
	template, isTemplate := t.ToString(replacement)
	if kind := vm.TypeName(replacement); !isTemplate && kind != "function" && kind != "table" {
		t.ArgError(3, "string/function/table expected")
	}
	if s.anchored {
		limit = min(limit, 1)
	}
	out, count, copied := t.NewBuffer(), 0, 0
	for from := 0; count < limit && s.find(t, from); from = s.resume() {
		out.Add(s.Subject[copied:s.start])
		if isTemplate {
			s.expand(t, out, template)
		} else {
			out.Add(s.lookUp(t, replacement))
		}
		count, copied = count+1, s.end
	}
	out.Add(s.Subject[copied:])
	return t.Return(out.Value(), vm.Number(count))
}

// expand writes a replacement string, in which %0 is the match and %1 to %9 are the captures.
func (s *search) expand(t *vm.Thread, out *vm.Buffer, template string) {
	for template != "" {
		t.Spend(1)
		literal, rest, escaped := strings.Cut(template, "%")
		out.Add(literal)
		switch {
		case !escaped:
		case rest == "":
			out.AddByte(0) // Lua 5.1 reads the string's terminator
		case rest[0] == '0':
			out.Add(s.Subject[s.start:s.end])
		case '1' <= rest[0] && rest[0] <= '9':
			text, _ := t.ToString(s.capture(t, int(rest[0]-'1')))
			out.Add(text)
		default:
			out.Add(rest[:1])
		}
		template = rest[min(1, len(rest)):]
	}
}

// lookUp asks a table or a function for the replacement.
func (s *search) lookUp(t *vm.Thread, source vm.Value) string {
	var v vm.Value
	if table, ok := source.(*vm.Table); ok {
		v = t.Index(table, s.capture(t, 0))
	} else {
		v = t.Call(source, s.captures(t, 1)...)
	}
	if !vm.Truthy(v) {
		return s.Subject[s.start:s.end]
	}
	text, ok := t.ToString(v)
	if !ok {
		t.Errorf("invalid replacement value (a %s)", vm.TypeName(v))
	}
	return text
}
