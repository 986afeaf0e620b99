package cjson

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"tally/fsm/internal/script/vm"
)

type encoder struct {
	t *vm.Thread
	settings
	out *vm.Buffer
}

func encode(t *vm.Thread) int {
	if t.Count() != 1 {
		t.ArgError(1, "expected 1 argument")
	}
	t.Spend(3)
	e := encoder{t, *vm.Local[settings](t), t.NewBuffer()}
	e.value(t.Arg(1), 1)
	return t.Return(e.out.Value())
}

func (e *encoder) refuse(v vm.Value, reason string) {
	e.t.Errorf("Cannot serialise %s: %s", vm.TypeName(v), reason)
}

func (e *encoder) value(v vm.Value, depth int) {
	e.t.Spend(2)
	switch v := v.(type) {
	case vm.String:
		e.text(string(v))
	case vm.Number:
		e.number(float64(v))
	case vm.Bool:
		e.out.Add(v.String())
	case *vm.Function:
		e.refuse(v, "type not supported")
	case *vm.Table:
		if depth > min(e.get(encodeDepth), maxDepth) {
			e.t.Errorf("Cannot serialise, excessive nesting (%d)", depth)
		}
		if length, isArray := e.arrayLength(v); isArray {
			e.array(v, length, depth)
		} else {
			e.object(v, depth)
		}
	default:
		e.out.Add("null")
	}
}

// arrayLength decides whether a table is written as an array: all its keys are positive integers, without too many gaps.
func (e *encoder) arrayLength(table *vm.Table) (length int, isArray bool) {
	if vm.Truthy(e.t.Metamethod(table, arrayMark)) {
		return table.Len(), true
	}
	items := 0
	for key := range e.t.Pairs(table) {
		n, ok := key.(vm.Number)
		if !ok || n < 1 || float64(n) != math.Floor(float64(n)) {
			return 0, false
		}
		length, items = max(length, int(min(n, 1<<53))), items+1
	}
	if ratio := e.get(sparseRatio); ratio > 0 && length > items*ratio && length > e.get(sparseSafe) {
		if e.get(sparseConvert) == off {
			e.refuse(table, "excessively sparse array")
		}
		return 0, false
	}
	return length, length > 0
}

func (e *encoder) array(table *vm.Table, length, depth int) {
	e.out.AddByte('[')
	for i := 1; i <= length; i++ {
		if i > 1 {
			e.out.AddByte(',')
		}
		e.value(table.At(i), depth+1)
	}
	e.out.AddByte(']')
}

func (e *encoder) object(table *vm.Table, depth int) {
	e.out.AddByte('{')
	separator := ""
	for key, v := range e.t.Pairs(table) {
		e.t.Spend(2)
		e.out.Add(separator)
		separator = ","
		switch key := key.(type) {
		case vm.String:
			e.text(string(key))
		case vm.Number:
			e.out.AddByte('"')
			e.number(float64(key))
			e.out.AddByte('"')
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.AddByte(':')
		e.value(v, depth+1)
	}
	e.out.AddByte('}')
}

func (e *encoder) number(n float64) {
	e.t.Spend(3)
	name, special := vm.NonFinite(n)
	switch {
	case !special:
		e.out.Add(strconv.FormatFloat(n, 'g', e.get(precision), 64))
	case e.get(encodeInvalid) == off:
		e.refuse(vm.Number(n), "must not be NaN or Inf")
	case e.get(encodeInvalid) == asNull:
		e.out.Add("null")
	case math.IsNaN(n):
		e.out.Add("nan")
	default:
		e.out.Add(name)
	}
}

// The bytes that have an escape of one letter, and those letters.
const (
	escapedBytes  = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

var escapes = func() (table [256]string) {
	for c := range table {
		if i := strings.IndexByte(escapedBytes, byte(c)); i >= 0 {
			table[c] = `\` + escapeLetters[i:i+1]
		} else if c < ' ' || c == 0x7f {
			table[c] = fmt.Sprintf(`\u%04x`, c)
		}
	}
	return table
}()

func (e *encoder) text(text string) {
	e.t.Spend(len(text) / 32)
	e.out.AddByte('"')
	copied := 0
	for i := range len(text) {
		if escape := escapes[text[i]]; escape != "" {
			e.t.Spend(1)
			e.out.Add(text[copied:i])
			e.out.Add(escape)
			copied = i + 1
		}
	}
	e.out.Add(text[copied:])
	e.out.AddByte('"')
}
