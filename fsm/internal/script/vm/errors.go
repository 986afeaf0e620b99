package vm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Error is what a script threw, or why it was stopped.
type Error struct {
	Value Value
	Chunk *Source // where it happened; nil outside Lua code
	Line  int

	fatal bool // pcall cannot catch it
	work  int  // the price of catching it
	bug   any  // a panic that is no fault of the script
}

// Source ties a function's instructions to its text. It is the function's first constant.
//
// gopher-lua tells a frame's line but not its instruction, so the "line" that it is given for each
// instruction is the instruction's number, from 1.
type Source struct {
	Name     string         // as error() prints it
	Origin   string         // as Redis's error suffix prints it
	Lines    []int32        // by instruction
	Operands []NamedOperand // in the order of their instructions
}

// NamedOperand is an operand that has a name, and its place among those of an instruction.
type NamedOperand struct {
	*Operand
	Instruction, Place int32
}

// Operand names where a value came from. The zero Operand is an unnamed value.
type Operand struct {
	Kind string // local, upvalue, global, field or method
	Name string
}

func (*Source) String() string       { return "source" }
func (*Source) Type() lua.LValueType { return lua.LTChannel }

// frame is a call in progress. source is nil for a Go function.
type frame struct {
	function *Function
	source   *Source
	pc       int // -1 before the first instruction
}

// frameAt returns the running function at level 0, its caller at level 1, and so on.
func (t *Thread) frameAt(level int) (f frame, found bool) {
	info, found := t.state.GetStack(level)
	if !found {
		return frame{}, false
	}
	function, _ := t.state.GetInfo("fl", info, Nil)
	f = frame{function: function.(*Function), pc: info.CurrentLine - 1}
	if !f.function.IsG {
		f.source = f.function.Proto.Constants[0].(*Source)
	}
	return f, true
}

func (f frame) line() int { return int(f.source.Lines[max(f.pc, 0)]) }

func (f frame) position() string {
	if f.source == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", f.source.Name, f.line())
}

func (f frame) operand(i int) Operand {
	if f.source == nil {
		return Operand{}
	}
	at, found := slices.BinarySearchFunc(f.source.Operands, f.pc, func(named NamedOperand, pc int) int {
		return cmp.Or(cmp.Compare(int(named.Instruction), pc), cmp.Compare(int(named.Place), i))
	})
	if !found {
		return Operand{}
	}
	return *f.source.Operands[at].Operand
}

// Where is the "user_script:1: " of the function that many calls up, or empty for a builtin.
func (t *Thread) Where(level int) string {
	for at := 1; ; at++ {
		t.Spend(at) // gopher-lua walks from the top each time
		f, found := t.frameAt(at)
		if !found {
			return ""
		}
		if !isOperator(f.function) {
			if level--; level == 0 {
				return f.position()
			}
		}
	}
}

// Raise throws a value as it is.
func (t *Thread) Raise(v Value) { panic(&Error{Value: v, work: errorWork}) }

// Errorf throws a message that names the line which called the running builtin.
func (t *Thread) Errorf(format string, args ...any) {
	t.Raise(t.NewString(fmt.Appendf([]byte(t.Where(1)), format, args...)))
}

func (t *Thread) raiseAt(f frame, message string) {
	t.Raise(t.NewString([]byte(f.position() + message)))
}

// operation is the frame whose operator is being carried out, or no frame inside a library function.
func (t *Thread) operation() frame {
	if running, _ := t.frameAt(0); !isOperator(running.function) {
		return frame{}
	}
	caller, _ := t.frameAt(1)
	return caller
}

// operatorError throws an error of the language itself. Lua gives it no line when a library function ran into it.
func (t *Thread) operatorError(message string) { t.raiseAt(t.operation(), message) }

// typeError blames an operand of the instruction under way. Operand -1 has no name.
func (t *Thread) typeError(action string, v Value, operand int) {
	at := t.operation()
	if operand >= 0 {
		if o := at.operand(operand); o.Kind != "" {
			t.raiseAt(at, fmt.Sprintf("attempt to %s %s '%s' (a %s value)", action, o.Kind, o.Name, TypeName(v)))
		}
	}
	t.raiseAt(at, fmt.Sprintf("attempt to %s a %s value", action, TypeName(v)))
}

// explain turns a panic into an Error that knows its line.
func (t *Thread) explain(cause any) *Error {
	running, _ := t.frameAt(0)
	var failure *Error
	switch cause := cause.(type) {
	case *Error:
		failure = cause
	case *lua.ApiError:
		// gopher-lua raises three errors of its own: a comparison of unlike types, and an overflow of either stack.
		if _, types, found := strings.Cut(cause.Object.String(), "attempt to compare "); found {
			failure = &Error{Value: String(running.position() + "attempt to compare " + types), work: vmErrorWork}
		} else {
			failure = t.overflow()
		}
	default:
		if running.source == nil || running.pc >= 0 {
			t.spoiled = true
			return &Error{Value: Nil, fatal: true, bug: cause}
		}
		failure = t.overflow() // in a tail call, gopher-lua panics while it looks for the line to report
	}
	if f := t.nearestLua(); failure.Chunk == nil && f.source != nil {
		failure.Chunk, failure.Line = f.source, f.line()
	}
	return failure
}

func (t *Thread) overflow() *Error {
	t.spoiled = true
	return &Error{Value: String(t.nearestLua().position() + "stack overflow"), work: overflowWork}
}

// nearestLua looks only a few frames up, since each look starts from the top.
func (t *Thread) nearestLua() frame {
	for level := range 6 {
		if f, found := t.frameAt(level); !found || f.source != nil {
			return f
		}
	}
	return frame{}
}
