package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// operatorMark is the environment of every operator, by which errors tell one from a library function.
var operatorMark = &lua.LTable{}

func newOperator(f Builtin) *Function {
	operator := NewFunction(f)
	operator.Env = operatorMark
	return operator
}

func isOperator(f *Function) bool { return f != nil && f.Env == operatorMark }

// installOperators gives every type a metatable that scripts cannot see. Through it gopher-lua hands
// over each instruction that it cannot finish: all work on a Table, arithmetic on anything but numbers,
// and calls of anything but functions.
func installOperators(state *lua.LState) {
	hidden := state.NewTable()
	for event, operator := range map[string]Builtin{
		"__index":    func(t *Thread) int { return t.Return(t.Index(t.Arg(1), t.Arg(2))) },
		"__newindex": func(t *Thread) int { t.setIndex(t.Arg(1), t.Arg(2), t.Arg(3)); return 0 },
		"__len":      length,
		"__call":     callObject,
		"__add":      binary("__add", func(_ *Thread, x, y float64) float64 { return x + y }),
		"__sub":      binary("__sub", func(_ *Thread, x, y float64) float64 { return x - y }),
		"__mul":      binary("__mul", func(_ *Thread, x, y float64) float64 { return x * y }),
		"__div":      binary("__div", func(_ *Thread, x, y float64) float64 { return x / y }),
		"__unm":      negate,
	} {
		hidden.RawSetString(event, newOperator(operator))
	}
	for _, sample := range []Value{Nil, Bool(true), Number(0), String(""), &Function{}, &Table{}, Null} {
		state.SetMetatable(sample, hidden)
	}
}

// The operators that compiled code calls where gopher-lua's instruction is wrong, unmetered or depends on the CPU.
var (
	OpModulo    = newOperator(binary("__mod", modulo))
	OpPower     = newOperator(binary("__pow", (*Thread).Pow))
	OpConcat    = newOperator(concat)
	OpEqual     = comparison((*Thread).equal)
	OpLess      = comparison((*Thread).Less)
	OpLessEqual = comparison(func(t *Thread, a, b Value) bool { return t.order(a, b, true) })
	OpGreater   = comparison(func(t *Thread, a, b Value) bool { return t.order(b, a, false) })
	OpAtLeast   = comparison(func(t *Thread, a, b Value) bool { return t.order(b, a, true) })

	// OpList(items...) makes a table.
	OpList = newOperator(func(t *Thread) int {
		table := t.NewTable(t.Count())
		for i := range t.Count() {
			table.list = append(table.list, t.Arg(i+1))
		}
		return t.Return(table)
	})
	// OpSetList(table, first, items...) stores a constructor's items from index first on.
	OpSetList = newOperator(setList)
	// OpForRange(start, limit, step) converts a loop's bounds to numbers.
	OpForRange = newOperator(forRange)
	// OpSpread(values...) returns its arguments, and so pays for a list whose length the code does not show.
	OpSpread = newOperator((*Thread).Count)
	// OpClosure(upvalues) pays for a closure.
	OpClosure = newOperator(func(t *Thread) int {
		upvalues := int(t.Arg(1).(Number))
		t.Allocate(closureBytes + upvalues*upvalueBytes)
		return 0
	})
	// OpCell(value) makes the box of a variable that closures share. Compiled code reads and writes its item 1.
	OpCell = newOperator(func(t *Thread) int {
		t.Allocate(cellBytes)
		cell := t.state.CreateTable(1, 0)
		cell.RawSetInt(1, t.Arg(1))
		return t.Return(cell)
	})
)

func binary(event String, op func(t *Thread, x, y float64) float64) Builtin {
	name := Value(event)
	return func(t *Thread) int { return t.Return(t.arithmetic(t.Arg(1), t.Arg(2), name, op)) }
}

func comparison(test func(t *Thread, a, b Value) bool) *Function {
	return newOperator(func(t *Thread) int { return t.Return(Bool(test(t, t.Arg(1), t.Arg(2)))) })
}

func negate(t *Thread) int {
	return t.Return(t.arithmetic(t.Arg(1), t.Arg(1), String("__unm"), func(_ *Thread, x, _ float64) float64 { return -x }))
}

func length(t *Thread) int {
	table, ok := t.Arg(1).(*Table)
	if !ok {
		t.typeError("get length of", t.Arg(1), 0)
	}
	return t.Return(Number(table.Len()))
}

func callObject(t *Thread) int {
	handler := t.Metamethod(t.Arg(1), String("__call"))
	if handler.Type() != lua.LTFunction {
		t.typeError("call", t.Arg(1), 0)
	}
	t.SpendValues(t.Count())
	t.Prepend(handler)
	t.call(t.Count()-1, lua.MultRet)
	return t.Count()
}

// concat joins its arguments from the right, each run of strings and numbers in one piece.
func concat(t *Thread) int {
	right := t.Arg(t.Count())
	for last := t.Count() - 1; last >= 1; {
		left := t.Arg(last)
		if lua.LVCanConvToString(left) && lua.LVCanConvToString(right) {
			first := last
			for first > 1 && lua.LVCanConvToString(t.Arg(first-1)) {
				first--
			}
			right, last = t.join(first, last, right), first-1
			continue
		}
		handler := t.eitherMetamethod(left, right, String("__concat"))
		if handler == Nil && lua.LVCanConvToString(left) {
			t.typeError("concatenate", right, last)
		}
		if handler == Nil {
			t.typeError("concatenate", left, last-1)
		}
		right, last = t.Call(handler, left, right), last-1
	}
	return t.Return(right)
}

// join concatenates the arguments first to last and then tail.
func (t *Thread) join(first, last int, tail Value) Value {
	parts := make([]string, 0, 8)
	size := stringBytes
	for i := first; i <= last+1; i++ {
		v := tail
		if i <= last {
			v = t.Arg(i)
		}
		part, _ := t.ToString(v)
		parts = append(parts, part)
		size += len(part)
	}
	t.Allocate(size)
	return String(strings.Join(parts, ""))
}

func setList(t *Thread) int {
	table, first := t.Arg(1).(*Table), int(t.Arg(2).(Number))
	for i := range t.Count() - 2 {
		if first+i <= len(table.list) {
			table.list[first+i-1] = t.Arg(3 + i)
			continue
		}
		table.takeNext() // an item replaces a field such as [2]=x
		t.Append(table, t.Arg(3+i))
	}
	t.Spend(t.Count() / 2)
	t.extendList(table)
	return 0
}

func forRange(t *Thread) int {
	for i, name := range [...]string{"initial value", "limit", "step"} {
		v := t.Arg(i + 1)
		if v.Type() != lua.LTNumber {
			n, ok := t.ToNumber(v)
			if !ok {
				t.operatorError("'for' " + name + " must be a number")
			}
			v = Number(n)
		}
		t.Push(v)
	}
	return 3
}
