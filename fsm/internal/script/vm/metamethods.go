package vm

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"

	"tally/fsm/internal/script/portable"
)

// maxChain bounds a chain of __index or __newindex tables, as Lua does.
const maxChain = 100

// Metatable returns v's metatable, or nil.
func (t *Thread) Metatable(v Value) *Table {
	switch v := v.(type) {
	case *Table:
		return v.meta
	case String:
		return t.stringMeta
	}
	return nil
}

// SetMetatable sets or, with nil, removes a table's metatable.
func (t *Thread) SetMetatable(tb, meta *Table) {
	t.CheckWritable(tb)
	tb.meta = meta
}

// Metamethod returns a field of v's metatable, or Nil.
func (t *Thread) Metamethod(v, event Value) Value { return t.Metatable(v).Field(event) }

// Index is object[key].
func (t *Thread) Index(object, key Value) Value {
	for step := range maxChain {
		table, isTable := object.(*Table)
		if isTable {
			if v := t.RawGet(table, key); v != Nil || table.meta == nil {
				return v
			}
		}
		t.Spend(1)
		handler := t.Metamethod(object, String("__index"))
		switch {
		case handler == Nil && isTable:
			return Nil
		case handler == Nil:
			t.typeError("index", object, -step)
		case handler.Type() == lua.LTFunction:
			return t.Call(handler, object, key)
		}
		object = handler
	}
	t.operatorError("loop in gettable")
	return Nil
}

func (t *Thread) setIndex(object, key, v Value) {
	for step := range maxChain {
		handler := t.Metamethod(object, String("__newindex"))
		if table, ok := object.(*Table); ok && (handler == Nil || t.RawGet(table, key) != Nil) {
			t.RawSet(table, key, v)
			return
		}
		t.Spend(1)
		switch {
		case handler == Nil:
			t.typeError("index", object, -step)
		case handler.Type() == lua.LTFunction:
			t.Call(handler, object, key, v)
			return
		}
		object = handler
	}
	t.operatorError("loop in settable")
}

// eitherMetamethod returns a's handler for a binary event, or else b's.
func (t *Thread) eitherMetamethod(a, b, event Value) Value {
	if handler := t.Metamethod(a, event); handler != Nil {
		return handler
	}
	return t.Metamethod(b, event)
}

// arithmetic applies op to numbers and numeric strings, and a metamethod to all else.
func (t *Thread) arithmetic(a, b, event Value, op func(t *Thread, x, y float64) float64) Value {
	x, aIsNumber := t.ToNumber(a)
	y, bIsNumber := t.ToNumber(b)
	if aIsNumber && bIsNumber {
		return Number(op(t, x, y))
	}
	t.Spend(2)
	handler := t.eitherMetamethod(a, b, event)
	if handler == Nil && aIsNumber {
		t.typeError("perform arithmetic on", b, 1)
	}
	if handler == Nil {
		t.typeError("perform arithmetic on", a, 0)
	}
	return t.Call(handler, a, b)
}

// modulo is Lua 5.1's formula. The conversion keeps the compiler from fusing the product into the difference.
func modulo(_ *Thread, x, y float64) float64 { return x - float64(math.Floor(x/y)*y) }

// Pow is x^y.
func (t *Thread) Pow(x, y float64) float64 {
	if result, ok := portable.SmallPow(x, y); ok {
		t.Spend(2)
		return result
	}
	t.Spend(2 * portable.Work)
	return portable.Pow(x, y)
}

// RawEqual is == without metamethods.
func (t *Thread) RawEqual(a, b Value) bool {
	if x, ok := a.(String); ok {
		y, ok := b.(String)
		if ok && len(x) == len(y) {
			t.SpendBytes(len(x))
		}
		return ok && x == y
	}
	return a == b
}

func (t *Thread) equal(a, b Value) bool {
	if t.RawEqual(a, b) {
		return true
	}
	if a.Type() != lua.LTTable || b.Type() != lua.LTTable {
		return false
	}
	result, _ := t.compareByMetamethod(a, b, String("__eq"))
	return result
}

// compareByMetamethod applies a handler that both operands share.
func (t *Thread) compareByMetamethod(a, b, event Value) (result, handled bool) {
	handler := t.Metamethod(a, event)
	if handler == Nil || a.Type() != b.Type() || !t.RawEqual(handler, t.Metamethod(b, event)) {
		return false, false
	}
	return Truthy(t.Call(handler, a, b)), true
}

// Less is a < b. Strings compare by their bytes.
func (t *Thread) Less(a, b Value) bool { return t.order(a, b, false) }

func (t *Thread) order(a, b Value, orEqual bool) bool {
	switch x := a.(type) {
	case Number:
		if y, ok := b.(Number); ok {
			return x < y || orEqual && x == y
		}
	case String:
		if y, ok := b.(String); ok {
			t.SpendBytes(min(len(x), len(y)))
			if orEqual {
				return x <= y
			}
			return x < y
		}
	}
	if orEqual {
		if result, handled := t.compareByMetamethod(a, b, String("__le")); handled {
			return result
		}
		if result, handled := t.compareByMetamethod(b, a, String("__lt")); handled {
			return !result
		}
	} else if result, handled := t.compareByMetamethod(a, b, String("__lt")); handled {
		return result
	}
	if a.Type() == b.Type() {
		t.operatorError(fmt.Sprintf("attempt to compare two %s values", TypeName(a)))
	}
	t.operatorError(fmt.Sprintf("attempt to compare %s with %s", TypeName(a), TypeName(b)))
	return false
}
