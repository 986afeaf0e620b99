// Package stdlib is Lua 5.1's base, string, table and math libraries, and LuaBitOp.
//
// gopher-lua's own are unmetered, leak addresses and differ from Lua in many details, so none of them is used.
package stdlib

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tally/fsm/internal/script/codegen"
	"tally/fsm/internal/script/vm"
)

// NewLanguage returns a language with the standard libraries and more, and with the names of a Thread's variables.
func NewLanguage(parse codegen.Parser, more map[string]vm.Value, variables ...string) codegen.Language {
	language := &codegen.Language{Parse: parse, Variables: variables}
	values := map[string]vm.Value{
		"_G": vm.Nil, "_VERSION": vm.String("Lua 5.1"), "next": next,
		"bit": bitLibrary, "math": mathLibrary, "string": stringLibrary, "table": tableLibrary,
	}
	maps.Copy(values, more)
	language.Globals = vm.NewLibrary(map[string]vm.Builtin{
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall,
		"ipairs": ipairs, "pairs": pairs, "select": selectArgs, "unpack": unpack,
		"getmetatable": getMetatable, "setmetatable": setMetatable,
		"rawequal": rawEqual, "rawget": rawGet, "rawset": rawSet,
		"tonumber": toNumber, "tostring": toString, "type": typeOf,
		"collectgarbage": collectGarbage, "gcinfo": allocatedKiB,
		"load":       func(t *vm.Thread) int { return load(t, *language) },
		"loadstring": func(t *vm.Thread) int { return loadString(t, *language) },
	}, values)
	language.Globals.Define("_G", language.Globals)
	language.Globals.WithMeta(vm.NewLibrary(map[string]vm.Builtin{"__index": func(t *vm.Thread) int {
		name := t.CheckString(2)
		if i := slices.Index(variables, name); i >= 0 {
			return t.Return(t.Variable(i))
		}
		t.Errorf("Script attempted to access nonexistent global variable '%s'", name)
		return 0
	}}, nil))
	return *language
}

func assert(t *vm.Thread) int {
	if !vm.Truthy(t.CheckAny(1)) {
		t.Errorf("%s", t.OptString(2, "assertion failed!"))
	}
	return t.Count()
}

func raise(t *vm.Thread) int {
	thrown := t.Arg(1)
	if level := t.OptInt(2, 1); level > 0 {
		if message, ok := t.ToString(thrown); ok {
			text := t.NewBuffer()
			text.Add(t.Where(level))
			text.Add(message)
			thrown = text.Value()
		}
	}
	t.Raise(thrown)
	return 0
}

// pcall gives a command's error as its text, as Redis's does.
func pcall(t *vm.Thread) int {
	t.CheckAny(1)
	thrown, ok := t.ProtectedCall(t.Count() - 1)
	if ok {
		t.Prepend(vm.Bool(true))
		return t.Count()
	}
	if table, isTable := thrown.(*vm.Table); isTable {
		if text, isText := table.Field(vm.String("err")).(vm.String); isText {
			thrown = text
		}
	}
	return t.Return(vm.Bool(false), thrown)
}

// xpcall runs the handler after the stack has unwound, which only the debug library could notice.
func xpcall(t *vm.Thread) int {
	handler := t.CheckAny(2)
	thrown, ok := t.ProtectedCall(0)
	if ok {
		t.Prepend(vm.Bool(true))
		return t.Count()
	}
	t.Reset(handler, thrown)
	if _, ok := t.ProtectedCall(1); !ok {
		return t.Return(vm.Bool(false), vm.String("error in error handling"))
	}
	return t.Return(vm.Bool(false), t.Arg(1))
}

var next = vm.NewFunction(func(t *vm.Thread) int {
	key, value := t.Next(t.CheckTable(1), t.Arg(2))
	if key == vm.Nil {
		return t.Return(key)
	}
	return t.Return(key, value)
})

var nextItem = vm.NewFunction(func(t *vm.Thread) int {
	i := t.CheckInt(2) + 1
	if item := t.CheckTable(1).At(i); item != vm.Nil {
		return t.Return(vm.Number(i), item)
	}
	return 0
})

func pairs(t *vm.Thread) int  { return t.Return(next, t.CheckTable(1), vm.Nil) }
func ipairs(t *vm.Thread) int { return t.Return(nextItem, t.CheckTable(1), vm.Number(0)) }

func selectArgs(t *vm.Thread) int {
	count := t.Count() - 1
	if text, ok := t.Arg(1).(vm.String); ok && strings.HasPrefix(string(text), "#") {
		return t.Return(vm.Number(count))
	}
	first := t.CheckInt(1)
	if first < 0 {
		first += count + 1
	}
	if first < 1 {
		t.ArgError(1, "index out of range")
	}
	return max(count-first+1, 0)
}

func unpack(t *vm.Thread) int {
	table := t.CheckTable(1)
	first, last := t.OptInt(2, 1), t.OptInt(3, table.Len())
	count := max(last-first+1, 0)
	if count > vm.MaxResults {
		t.Errorf("too many results to unpack")
	}
	t.SpendValues(count)
	for i := first; i <= last; i++ {
		t.Push(table.At(i))
	}
	return count
}

func getMetatable(t *vm.Thread) int {
	meta := t.Metatable(t.CheckAny(1))
	if meta == nil {
		return t.Return(vm.Nil)
	}
	if mask := meta.Field(vm.String("__metatable")); mask != vm.Nil {
		return t.Return(mask)
	}
	return t.Return(meta)
}

func setMetatable(t *vm.Thread) int {
	table := t.CheckTable(1)
	meta, isTable := t.Arg(2).(*vm.Table)
	if t.Count() < 2 || !isTable && t.Arg(2) != vm.Nil {
		t.ArgError(2, "nil or table expected")
	}
	if t.Metamethod(table, vm.String("__metatable")) != vm.Nil {
		t.Errorf("cannot change a protected metatable")
	}
	t.SetMetatable(table, meta)
	return t.Return(table)
}

func rawEqual(t *vm.Thread) int { return t.Return(vm.Bool(t.RawEqual(t.CheckAny(1), t.CheckAny(2)))) }
func rawGet(t *vm.Thread) int   { return t.Return(t.RawGet(t.CheckTable(1), t.CheckAny(2))) }
func typeOf(t *vm.Thread) int   { return t.Return(vm.String(vm.TypeName(t.CheckAny(1)))) }

func rawSet(t *vm.Thread) int {
	t.RawSet(t.CheckTable(1), t.CheckAny(2), t.CheckAny(3))
	return t.Return(t.Arg(1))
}

func toNumber(t *vm.Thread) int {
	var n float64
	var ok bool
	if base := t.OptInt(2, 10); base == 10 {
		n, ok = t.ToNumber(t.CheckAny(1))
	} else {
		text := t.CheckString(1)
		if base < 2 || base > 36 {
			t.ArgError(2, "base out of range")
		}
		t.Spend(len(text) / 4)
		n, ok = t.Numerals.Unsigned(text, base)
	}
	if !ok {
		return t.Return(vm.Nil)
	}
	return t.Return(vm.Number(n))
}

// serials numbers a run's tables and functions as tostring first meets them, in place of addresses.
type serials struct{ of map[vm.Value]int }

func toString(t *vm.Thread) int {
	v := t.CheckAny(1)
	if handler := t.Metamethod(v, vm.String("__tostring")); handler != vm.Nil {
		return t.Return(t.Call(handler, v))
	}
	return t.Return(t.Substring(describe(t, v)))
}

// describe is tostring without metamethods.
func describe(t *vm.Thread, v vm.Value) string {
	if text, ok := t.ToString(v); ok {
		return text
	}
	switch v.(type) {
	case *vm.Table, *vm.Function:
		seen := vm.Local[serials](t)
		if seen.of == nil {
			seen.of = map[vm.Value]int{}
		}
		t.Spend(4)
		t.Allocate(64)
		if seen.of[v] == 0 {
			seen.of[v] = len(seen.of) + 1
		}
		return fmt.Sprintf("%s: %08d", vm.TypeName(v), seen.of[v])
	}
	return v.String()
}

// collectGarbage collects nothing, and counts what the run has been charged.
func collectGarbage(t *vm.Thread) int {
	switch option := t.OptString(1, "collect"); option {
	case "count":
		return allocatedKiB(t)
	case "step":
		return t.Return(vm.Bool(true))
	case "collect", "stop", "restart", "setpause", "setstepmul":
	default:
		t.ArgError(1, "invalid option '"+option+"'")
	}
	return t.Return(vm.Number(0))
}

func allocatedKiB(t *vm.Thread) int { return t.Return(vm.Number(t.Allocated() >> 10)) }
