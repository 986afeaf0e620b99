// Package vm wraps gopher-lua's virtual machine so that it is deterministic, metered and true to Lua 5.1.
//
// gopher-lua runs the instructions: calls, jumps, loops and arithmetic on numbers. Whatever can take time
// or memory that grows with the data comes back to this package, which charges it to the run's budget.
package vm

import (
	"maps"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// The values of a script. The others are *Table and Null.
type (
	Value    = lua.LValue
	Bool     = lua.LBool
	Number   = lua.LNumber
	String   = lua.LString
	Function = lua.LFunction
)

// Nil is Lua's nil.
var Nil = lua.LNil

// Null is the only userdata: cjson.null.
var Null Value = null{}

type null struct{}

func (null) String() string       { return "userdata: NULL" }
func (null) Type() lua.LValueType { return lua.LTUserData }

// Truthy reports whether v is neither nil nor false.
func Truthy(v Value) bool { return lua.LVAsBool(v) }

// TypeName is Lua's type(v).
func TypeName(v Value) string { return v.Type().String() }

// Builtin is a library function. It pushes its results and returns their number.
type Builtin func(t *Thread) int

// NewFunction makes a value of a Builtin. The value holds no state, so Threads may share it.
func NewFunction(f Builtin) *Function {
	return &Function{IsG: true, GFunction: func(state *lua.LState) int {
		t := state.Context().(*Thread)
		results := f(t)
		t.Spend(builtinWork + results/valuesPerWork)
		return results
	}}
}

// NewLibrary makes a read-only table, which Threads may share. Its keys are in alphabetical order.
func NewLibrary(functions map[string]Builtin, values map[string]Value) *Table {
	all := maps.Collect(maps.All(values))
	for name, f := range functions {
		all[name] = NewFunction(f)
	}
	library := &Table{readOnly: true}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		library.entries = append(library.entries, entry{String(name), all[name]})
	}
	library.reindex()
	return library
}
