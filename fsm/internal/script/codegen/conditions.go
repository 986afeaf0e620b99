package codegen

import (
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

// jumpIf appends to jumps those that are taken when e's truth is as given.
func (f *function) jumpIf(truth bool, e ast.Expr, jumps []int) []int {
	defer f.descend()()
	defer func(free int) { f.free = free }(f.free)
	f.line = max(e.Line(), f.line)
	if v := f.known(e); v != nil {
		if vm.Truthy(v) == truth {
			return append(jumps, f.jump())
		}
		return jumps
	}
	switch e := e.(type) {
	case *ast.UnaryNotOpExpr:
		defer f.nest()()
		return f.jumpIf(!truth, e.Expr, jumps)
	case *ast.RelationalOpExpr:
		return append(jumps, f.compare(truth, e))
	case *ast.LogicalOpExpr:
		var passed []int
		if deciding := e.Operator == "or"; deciding == truth {
			jumps = f.jumpIf(deciding, e.Lhs, jumps)
		} else {
			passed = f.jumpIf(deciding, e.Lhs, nil)
		}
		defer f.nest()()
		jumps = f.jumpIf(truth, e.Rhs, jumps)
		f.land(passed...)
		return jumps
	}
	return append(jumps, f.test(f.register(e), truth))
}

func (f *function) test(register int, truth bool) (jump int) {
	f.emit(lua.OP_TEST, register, 0, bit(truth))
	return f.jump()
}

// compare uses gopher-lua's instructions only where they cannot meet two long strings or two tables.
func (f *function) compare(truth bool, e *ast.RelationalOpExpr) (jump int) {
	if e.Operator == "~=" {
		truth = !truth
	}
	operator := operators[e.Operator]
	native := f.isNumber(e.Lhs) || f.isNumber(e.Rhs) || operator == vm.OpEqual && (f.isSmall(e.Lhs) || f.isSmall(e.Rhs))
	if !native {
		return f.test(f.pushOperator(operator, e.Lhs, e.Rhs), truth)
	}
	at := f.operands(f.operand, e.Lhs, e.Rhs)
	switch left, right := at[0], at[1]; e.Operator {
	case "<":
		f.emit(lua.OP_LT, bit(truth), left, right)
	case "<=":
		f.emit(lua.OP_LE, bit(truth), left, right)
	case ">":
		f.emit(lua.OP_LT, bit(truth), right, left)
	case ">=":
		f.emit(lua.OP_LE, bit(truth), right, left)
	default:
		f.emit(lua.OP_EQ, bit(truth), left, right)
	}
	return f.jump()
}

// isSmall reports whether e is a constant that is quick to compare with anything.
func (f *function) isSmall(e ast.Expr) bool {
	switch v := f.known(e).(type) {
	case nil, *vm.Table:
		return false
	case vm.String:
		return len(v) <= 64
	}
	return true
}

func bit(truth bool) int {
	if truth {
		return 1
	}
	return 0
}
