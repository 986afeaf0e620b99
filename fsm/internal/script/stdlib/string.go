package stdlib

import (
	"slices"
	"strings"

	"tally/fsm/internal/script/vm"
)

var stringLibrary = vm.NewLibrary(map[string]vm.Builtin{
	"byte": byteCodes, "char": fromCodes, "format": format, "rep": repeat, "sub": substring,
	"find": find, "match": match, "gmatch": gmatch, "gfind": gmatch, "gsub": gsub,
	"len":     func(t *vm.Thread) int { return t.Return(vm.Number(len(t.CheckString(1)))) },
	"lower":   rewrite(func(text []byte) { flipCase(text, 'A', 'Z') }),
	"upper":   rewrite(func(text []byte) { flipCase(text, 'a', 'z') }),
	"reverse": rewrite(slices.Reverse[[]byte]),
}, nil)

// StringMeta is the metatable of all strings.
var StringMeta = vm.NewLibrary(nil, map[string]vm.Value{"__index": stringLibrary})

// fromStart turns a position that may count from the end into one that counts from 1.
func fromStart(position int, text string) int {
	if position < 0 {
		return max(len(text)+position+1, 0)
	}
	return position
}

// span is text from first to last, both as Lua counts them.
func span(text string, first, last int) string {
	first, last = max(fromStart(first, text), 1), min(fromStart(last, text), len(text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func substring(t *vm.Thread) int {
	return t.Return(t.Substring(span(t.CheckString(1), t.CheckInt(2), t.OptInt(3, -1))))
}

func byteCodes(t *vm.Thread) int {
	text, first := t.CheckString(1), t.OptInt(2, 1)
	text = span(text, first, t.OptInt(3, first))
	if len(text) > vm.MaxResults {
		t.Errorf("stack overflow (string slice too long)")
	}
	t.SpendValues(len(text))
	for i := range len(text) {
		t.Push(vm.Number(text[i]))
	}
	return len(text)
}

func fromCodes(t *vm.Thread) int {
	t.SpendValues(t.Count())
	text := make([]byte, t.Count())
	for i := range text {
		code := t.CheckInt(i + 1)
		if code < 0 || code > 255 {
			t.ArgError(i+1, "invalid value")
		}
		text[i] = byte(code)
	}
	return t.Return(t.NewString(text))
}

func repeat(t *vm.Thread) int {
	text, count := t.CheckString(1), min(max(t.CheckInt(2), 0), vm.MaxAllocatedBytes+1)
	t.Allocate(len(text) * count)
	return t.Return(t.Substring(strings.Repeat(text, count)))
}

// rewrite makes a function that changes a copy of its argument byte by byte.
func rewrite(change func(text []byte)) vm.Builtin {
	return func(t *vm.Thread) int {
		original := t.CheckString(1)
		t.Spend(len(original) / 32)
		text := []byte(original)
		change(text)
		return t.Return(t.NewString(text))
	}
}

func flipCase(text []byte, first, last byte) {
	for i, c := range text {
		if first <= c && c <= last {
			text[i] = c ^ 0x20
		}
	}
}
