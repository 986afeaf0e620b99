package vm

import (
	"fmt"
	"math"
)

// Count is the number of the running builtin's arguments, and of the values it has pushed.
func (t *Thread) Count() int { return t.state.GetTop() }

// Arg is an argument, counted from 1, or nil.
func (t *Thread) Arg(i int) Value { return t.state.Get(i) }

// Push adds a result.
func (t *Thread) Push(v Value) { t.state.Push(v) }

// Prepend puts a result before the arguments.
func (t *Thread) Prepend(v Value) { t.state.Insert(v, 1) }

// Reset replaces the arguments.
func (t *Thread) Reset(args ...Value) {
	t.state.SetTop(0)
	t.Return(args...)
}

// Return pushes results and gives their number.
func (t *Thread) Return(results ...Value) int {
	for _, v := range results {
		t.state.Push(v)
	}
	return len(results)
}

// ArgError blames an argument of the running builtin, under the name by which it was called.
func (t *Thread) ArgError(i int, problem string) {
	caller, _ := t.frameAt(1)
	callee := caller.operand(0)
	if callee.Kind == "method" {
		if i--; i == 0 {
			t.Errorf("calling '%s' on bad self (%s)", callee.Name, problem)
		}
	}
	if callee.Kind == "" {
		callee.Name = "?"
	}
	t.Errorf("bad argument #%d to '%s' (%s)", i, callee.Name, problem)
}

// ArgTypeError says that an argument is not of the type wanted.
func (t *Thread) ArgTypeError(i int, want string) {
	got := "no value"
	if i <= t.Count() {
		got = TypeName(t.Arg(i))
	}
	t.ArgError(i, fmt.Sprintf("%s expected, got %s", want, got))
}

// CheckAny returns an argument that may be nil but not missing.
func (t *Thread) CheckAny(i int) Value {
	if i > t.Count() {
		t.ArgError(i, "value expected")
	}
	return t.Arg(i)
}

// CheckTable returns an argument that must be a table.
func (t *Thread) CheckTable(i int) *Table {
	table, ok := t.Arg(i).(*Table)
	if !ok {
		t.ArgTypeError(i, "table")
	}
	return table
}

// CheckFunction returns an argument that must be a function.
func (t *Thread) CheckFunction(i int) *Function {
	function, ok := t.Arg(i).(*Function)
	if !ok {
		t.ArgTypeError(i, "function")
	}
	return function
}

// CheckString returns an argument that must be a string or a number.
func (t *Thread) CheckString(i int) string {
	text, ok := t.ToString(t.Arg(i))
	if !ok {
		t.ArgTypeError(i, "string")
	}
	return text
}

// OptString is CheckString with a default for nil.
func (t *Thread) OptString(i int, fallback string) string {
	if t.Arg(i) == Nil {
		return fallback
	}
	return t.CheckString(i)
}

// CheckNumber returns an argument that must be a number, or a string that reads as one.
func (t *Thread) CheckNumber(i int) float64 {
	n, ok := t.ToNumber(t.Arg(i))
	if !ok {
		t.ArgTypeError(i, "number")
	}
	return n
}

// CheckInt is CheckNumber cut to an integer within ±2^53, so that sums of a few cannot overflow.
func (t *Thread) CheckInt(i int) int {
	return int(min(max(Truncate(t.CheckNumber(i)), -1<<53), 1<<53))
}

// OptInt is CheckInt with a default for nil.
func (t *Thread) OptInt(i, fallback int) int {
	if t.Arg(i) == Nil {
		return fallback
	}
	return t.CheckInt(i)
}

// Truncate drops a number's fraction. Go leaves the result beyond int64 to the CPU; here it is the
// nearest int64, and NaN gives the lowest.
func Truncate(n float64) int64 {
	switch {
	case n >= 1<<63:
		return math.MaxInt64
	case n > -1<<63:
		return int64(n)
	}
	return math.MinInt64
}
