package codegen

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

// known returns e's value if it is a literal, a library or a library's field; else nil.
func (f *function) known(e ast.Expr) vm.Value {
	switch e := e.(type) {
	case *ast.NilExpr:
		return vm.Nil
	case *ast.TrueExpr:
		return vm.Bool(true)
	case *ast.FalseExpr:
		return vm.Bool(false)
	case *ast.StringExpr:
		return vm.String(e.Value)
	case *ast.NumberExpr:
		return f.number(e)
	case *ast.UnaryMinusOpExpr:
		if literal, ok := e.Expr.(*ast.NumberExpr); ok {
			return -f.number(literal)
		}
	case *ast.IdentExpr:
		if f.visible[e.Value] == nil {
			return fieldOf(f.language.Globals, e.Value)
		}
	case *ast.AttrGetExpr:
		name, named := e.Object.(*ast.IdentExpr)
		if key, ok := e.Key.(*ast.StringExpr); ok && named {
			library, _ := f.known(name).(*vm.Table)
			return fieldOf(library, key.Value)
		}
	}
	return nil
}

func fieldOf(library *vm.Table, name string) vm.Value {
	if v := library.Field(vm.String(name)); v != vm.Nil {
		return v
	}
	return nil
}

func (f *function) number(e *ast.NumberExpr) vm.Number {
	n, parsed := f.numbers[e.Value]
	if !parsed {
		if n, parsed = vm.ParseNumber(e.Value); !parsed {
			// After a bare "e" the lexer takes one more byte, even the end of the text.
			f.refuse("malformed number near '%.80s'", strings.TrimSpace(strings.TrimSuffix(e.Value, "\xff")))
		}
		f.numbers[e.Value] = n
	}
	return vm.Number(n)
}

// isNumber reports whether e is sure to give a number.
func (f *function) isNumber(e ast.Expr) bool {
	_, length := e.(*ast.UnaryLenOpExpr)
	_, literal := f.known(e).(vm.Number)
	return length || literal
}

// push evaluates e into a new register.
func (f *function) push(e ast.Expr) int {
	defer f.nest()()
	return f.pushLeft(e)
}

// pushLeft is push for the left end of a chain such as a+b+c or a.b.c, which Lua does not count as
// nesting.
func (f *function) pushLeft(e ast.Expr) int {
	to := f.free
	f.into(e, to)
	return f.reserve(1)
}

// register returns a register with e's value: a local's own, or a new one.
func (f *function) register(e ast.Expr) int {
	defer f.nest()()
	return f.registerLeft(e)
}

func (f *function) registerLeft(e ast.Expr) int {
	if v := f.plainLocal(e); v != nil {
		return v.register
	}
	return f.pushLeft(e)
}

// operand is register, but may also return a constant.
func (f *function) operand(e ast.Expr) int {
	defer f.nest()()
	return f.operandLeft(e)
}

func (f *function) operandLeft(e ast.Expr) int {
	if v := f.known(e); v != nil {
		return f.constantOperand(v)
	}
	return f.registerLeft(e)
}

// operands evaluates the operands of one instruction, the first of them with left.
//
// Lua reads a local only when the instruction runs, so n+f() sees what f did to n. A cell is read last to match.
func (f *function) operands(left func(ast.Expr) int, all ...ast.Expr) []int {
	places := make([]int, len(all))
	for i, e := range all {
		switch {
		case f.isCellLocal(e):
			places[i] = f.reserve(1)
		case i == 0:
			places[i] = left(e)
		default:
			places[i] = f.operand(e)
		}
	}
	f.readCells(all, places)
	return places
}

func (f *function) readCells(all []ast.Expr, places []int) {
	for i, e := range all {
		if f.isCellLocal(e) {
			f.into(e, places[i])
		}
	}
}

// into evaluates e into a local's register or the first free one. It writes a local only in its last
// instruction, since e may read it.
func (f *function) into(e ast.Expr, to int) {
	defer f.descend()()
	free := f.free
	f.line = max(e.Line(), f.line)
	if v := f.known(e); v != nil {
		f.emitWide(lua.OP_LOADK, to, f.constant(v))
	} else if !f.oneInstruction(e, to) {
		f.pushComputed(e)
		f.move(to, free)
	}
	f.free = free
}

// oneInstruction compiles the expressions that end in an instruction which can write any register.
func (f *function) oneInstruction(e ast.Expr, to int) (compiled bool) {
	switch e := e.(type) {
	case *ast.IdentExpr:
		f.load(e.Value, to)
	case *ast.AttrGetExpr:
		at := f.operands(f.registerLeft, e.Object, e.Key)
		f.emit(lua.OP_GETTABLE, to, at[0], at[1])
		f.name(f.describe(e.Object))
	case *ast.UnaryNotOpExpr:
		f.emit(lua.OP_NOT, to, f.register(e.Expr), 0)
	case *ast.UnaryMinusOpExpr:
		f.emit(lua.OP_UNM, to, f.register(e.Expr), 0)
		f.name(f.describe(e.Expr))
	case *ast.UnaryLenOpExpr:
		f.emit(lua.OP_LEN, to, f.register(e.Expr), 0)
		f.name(f.describe(e.Expr))
	case *ast.FunctionExpr:
		f.closure(e, e.ParList, to)
	case *ast.ArithmeticOpExpr:
		op, native := arithmetic[e.Operator]
		if !native {
			return false
		}
		at := f.operands(f.operandLeft, e.Lhs, e.Rhs)
		f.emit(op, to, at[0], at[1])
		f.name(f.describe(e.Lhs), f.describe(e.Rhs))
	default:
		return false
	}
	return true
}

var arithmetic = map[string]int{"+": lua.OP_ADD, "-": lua.OP_SUB, "*": lua.OP_MUL, "/": lua.OP_DIV}

var operators = map[string]*vm.Function{
	"%": vm.OpModulo, "^": vm.OpPower, "==": vm.OpEqual, "~=": vm.OpEqual,
	"<": vm.OpLess, "<=": vm.OpLessEqual, ">": vm.OpGreater, ">=": vm.OpAtLeast,
}

// pushComputed compiles the expressions that need the top of the stack.
func (f *function) pushComputed(e ast.Expr) {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		f.pushCall(e, 1)
	case *ast.Comma3Expr:
		f.pushVarargs(1)
	case *ast.TableExpr:
		f.pushTable(e.Fields)
	case *ast.ArithmeticOpExpr:
		f.pushOperator(operators[e.Operator], e.Lhs, e.Rhs)
	case *ast.StringConcatOpExpr:
		parts := []ast.Expr{e.Lhs, e.Rhs}
		for next, ok := e.Rhs.(*ast.StringConcatOpExpr); ok; next, ok = next.Rhs.(*ast.StringConcatOpExpr) {
			parts = append(parts[:len(parts)-1], next.Lhs, next.Rhs)
		}
		f.pushOperator(vm.OpConcat, parts...)
	case *ast.RelationalOpExpr:
		holds, to := f.jumpIf(true, e, nil), f.reserve(1)
		f.emit(lua.OP_LOADBOOL, to, 0, 1)
		f.land(holds...)
		f.emit(lua.OP_LOADBOOL, to, 1, 0)
	case *ast.LogicalOpExpr:
		to := f.pushLeft(e.Lhs)
		decided := f.test(to, e.Operator == "or")
		f.free = to
		f.push(e.Rhs)
		f.land(decided)
	}
}

func (f *function) pushOperator(operator *vm.Function, operands ...ast.Expr) int {
	base := f.pushConstant(operator)
	names, places := make([]vm.Operand, len(operands)), make([]int, len(operands))
	for i, operand := range operands {
		names[i], places[i] = f.describe(operand), f.push(operand)
	}
	if operator != vm.OpConcat { // which, in Lua too, copies each operand in turn
		f.readCells(operands[:1], places)
	}
	f.call(base, false, 1)
	f.name(names...)
	return base
}
