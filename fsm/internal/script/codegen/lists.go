package codegen

import (
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

// maxItemsAtOnce is how many of a constructor's items wait in registers.
const maxItemsAtOnce = 32

// isOpen reports whether e gives any number of values at the end of a list.
func isOpen(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		return !e.AdjustRet
	case *ast.Comma3Expr:
		return !e.AdjustRet
	}
	return false
}

// pushAll evaluates a list into new registers, and reports whether its last values run on to the top of the stack.
func (f *function) pushAll(values []ast.Expr) (openEnded bool) {
	for i, e := range values {
		if i == len(values)-1 && isOpen(e) {
			f.pushResults(e, open)
			return true
		}
		f.push(e)
	}
	return false
}

// pushExactly evaluates a list and leaves n values, cut or padded with nil.
func (f *function) pushExactly(values []ast.Expr, n int) {
	end := f.free + n
	for i, e := range values {
		if i == len(values)-1 && isOpen(e) {
			f.pushResults(e, max(end-f.free, 0))
		} else {
			f.push(e)
		}
	}
	for f.free < end {
		f.pushConstant(vm.Nil)
	}
	f.free = end
}

func (f *function) pushResults(e ast.Expr, results int) {
	defer f.nest()()
	if call, ok := e.(*ast.FuncCallExpr); ok {
		f.pushCall(call, results)
	} else {
		f.pushVarargs(results)
	}
}

func (f *function) pushVarargs(results int) {
	if f.proto.IsVarArg == 0 {
		f.refuse("cannot use '...' outside a vararg function near '...'")
	}
	if results != open {
		f.emit(lua.OP_VARARG, f.reserve(results), results+1, 0)
		return
	}
	base := f.pushConstant(vm.OpSpread)
	f.emit(lua.OP_VARARG, f.free, 0, 0)
	f.call(base, true, open)
}

func (f *function) pushCall(e *ast.FuncCallExpr, results int) {
	base, callee := f.free, f.describe(e.Func)
	if e.Func != nil {
		f.pushLeft(e.Func)
	} else {
		callee = vm.Operand{Kind: "method", Name: e.Method}
		object := f.registerLeft(e.Receiver)
		f.free = base
		f.move(f.reserve(2)+1, object)
		f.emit(lua.OP_GETTABLE, base, base+1, f.constantOperand(vm.String(e.Method)))
		f.name(f.describe(e.Receiver))
		f.free = base + 2
	}
	line := f.line
	openArgs := f.pushAll(e.Args)
	f.line = line
	f.call(base, openArgs, results)
	f.name(callee)
}

// pushTable makes a table from its first items, and then stores the other fields in order.
func (f *function) pushTable(fields []*ast.Field) {
	table := f.pushConstant(vm.OpList)
	stored := f.pushItems(table, fields, 1)
	for fields = fields[stored:]; len(fields) > 0; f.free = table + 1 {
		if field := fields[0]; field.Key != nil {
			at := f.operands(f.operand, field.Key, field.Value)
			f.emit(lua.OP_SETTABLE, table, at[0], at[1])
			fields = fields[1:]
			continue
		}
		base := f.pushConstant(vm.OpSetList)
		f.move(f.reserve(1), table)
		f.pushConstant(vm.Number(stored + 1))
		n := f.pushItems(base, fields, 0)
		fields, stored = fields[n:], stored+n
	}
}

// pushItems calls the operator in register base with the items that fields starts with, and returns how many it took.
func (f *function) pushItems(base int, fields []*ast.Field, results int) (taken int) {
	openEnded := false
	for ; taken < min(len(fields), maxItemsAtOnce) && fields[taken].Key == nil; taken++ {
		if item := fields[taken].Value; taken == len(fields)-1 {
			openEnded = f.pushAll([]ast.Expr{item})
		} else {
			f.push(item)
		}
	}
	f.call(base, openEnded, results)
	return taken
}
