// Package cjson is Lua CJSON 2.1.0 as Redis ships it.
//
// encoding/json cannot stand in: CJSON passes invalid UTF-8 through, reads hexadecimal and infinite
// numbers, and has error texts that scripts hand to their callers.
package cjson

import (
	"fmt"
	"math"
	"slices"

	"tally/fsm/internal/script/vm"
)

// maxDepth is CJSON's default limit on nesting. Here a script can only lower it.
const maxDepth = 1000

// Library is the table cjson.
var Library = vm.NewLibrary(map[string]vm.Builtin{
	"encode": encode, "decode": decode,

	"encode_sparse_array":        configure(sparseConvert, sparseRatio, sparseSafe),
	"encode_max_depth":           configure(encodeDepth),
	"decode_max_depth":           configure(decodeDepth),
	"encode_number_precision":    configure(precision),
	"encode_keep_buffer":         configure(keepBuffer),
	"encode_invalid_numbers":     configure(encodeInvalid),
	"decode_invalid_numbers":     configure(decodeInvalid),
	"decode_array_with_array_mt": configure(markArrays),
}, map[string]vm.Value{"null": vm.Null, "_NAME": vm.String("cjson"), "_VERSION": vm.String("2.1.0")})

// arrayMark is the key by which a metatable says that its table is an array, even when empty.
const arrayMark = vm.String("__is_cjson_array")

var arrayMeta = vm.NewLibrary(nil, map[string]vm.Value{string(arrayMark): vm.Bool(true)})

// setting is something that a script can change until the end of its run. Its value is a number, or the index of a choice.
type setting struct {
	initial, lowest, highest int
	choices                  []string
}

// The choices of a switch.
const (
	off = iota
	on
	asNull
)

var (
	offOrOn       = []string{"off", "on"}
	sparseConvert = &setting{choices: offOrOn}
	sparseRatio   = &setting{initial: 2, highest: math.MaxInt32}
	sparseSafe    = &setting{initial: 10, highest: math.MaxInt32}
	encodeDepth   = &setting{initial: maxDepth, lowest: 1, highest: math.MaxInt32}
	decodeDepth   = &setting{initial: maxDepth, lowest: 1, highest: math.MaxInt32}
	precision     = &setting{initial: 14, lowest: 1, highest: 14}
	keepBuffer    = &setting{initial: on, choices: offOrOn}
	encodeInvalid = &setting{choices: []string{"off", "on", "null"}}
	decodeInvalid = &setting{initial: on, choices: offOrOn}
	markArrays    = &setting{choices: offOrOn}
)

// settings holds those that the run has changed.
type settings map[*setting]int

func (s settings) get(which *setting) int {
	if value, changed := s[which]; changed {
		return value
	}
	return which.initial
}

// configure makes a function that sets what it is given, and returns the values in force.
func configure(which ...*setting) vm.Builtin {
	return func(t *vm.Thread) int {
		if t.Count() > len(which) {
			t.ArgError(len(which)+1, "found too many arguments")
		}
		t.Spend(2 * len(which))
		changed := vm.Local[settings](t)
		if *changed == nil {
			*changed = settings{}
		}
		for i, s := range which {
			if t.Arg(i+1) != vm.Nil {
				(*changed)[s] = s.read(t, i+1)
			}
		}
		for _, s := range which {
			t.Push(s.show(changed.get(s)))
		}
		return len(which)
	}
}

func (s *setting) read(t *vm.Thread, arg int) int {
	if s.choices == nil {
		n := t.CheckInt(arg)
		if n < s.lowest || n > s.highest {
			t.ArgError(1, fmt.Sprintf("expected integer between %d and %d", s.lowest, s.highest))
		}
		return n
	}
	switch t.Arg(arg) {
	case vm.Bool(false):
		return off
	case vm.Bool(true):
		return on
	}
	name := t.CheckString(arg)
	choice := slices.Index(s.choices, name)
	if choice < 0 {
		t.ArgError(arg, "invalid option '"+name+"'")
	}
	return choice
}

func (s *setting) show(value int) vm.Value {
	switch {
	case s.choices == nil:
		return vm.Number(value)
	case value == asNull:
		return vm.String(s.choices[value])
	}
	return vm.Bool(value == on)
}
