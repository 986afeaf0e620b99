package codegen

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

func (f *function) block(body []ast.Stmt) {
	outer := len(f.locals)
	f.statements(body)
	f.leaveScope(outer)
}

func (f *function) statements(body []ast.Stmt) {
	defer f.nest()()
	for _, s := range body {
		f.line = s.Line()
		f.statement(s)
		f.free = len(f.locals)
	}
}

func (f *function) statement(s ast.Stmt) {
	switch s := s.(type) {
	case *ast.LocalAssignStmt:
		f.local(s)
	case *ast.AssignStmt:
		f.assign(s.Lhs, s.Rhs)
	case *ast.FuncCallStmt:
		f.pushCall(s.Expr.(*ast.FuncCallExpr), 0)
	case *ast.FuncDefStmt:
		f.define(s)
	case *ast.ReturnStmt:
		f.returnValues(s.Exprs)
	case *ast.DoBlockStmt:
		f.block(s.Stmts)
	case *ast.IfStmt:
		f.branches(s)
	case *ast.WhileStmt:
		f.loop(func() { f.while(s) })
	case *ast.RepeatStmt:
		f.loop(func() { f.repeat(s) })
	case *ast.NumberForStmt:
		f.loop(func() { f.numericFor(s) })
	case *ast.GenericForStmt:
		f.loop(func() { f.genericFor(s) })
	case *ast.BreakStmt:
		if f.breaks == nil {
			f.refuse("no loop to break")
		}
		*f.breaks = append(*f.breaks, f.jump())
	default:
		f.refuse("goto and labels are not part of Lua 5.1")
	}
}

func (f *function) local(s *ast.LocalAssignStmt) {
	// Only its last line tells "local function f" from "local f = function", where f is not yet in scope.
	if s.LastLine() == 0 {
		f.pushExactly(s.Exprs, len(s.Names))
		f.declareAll(s.Names)
		return
	}
	definition := s.Exprs[0].(*ast.FunctionExpr)
	f.pushConstant(vm.Nil)
	f.declareAll(s.Names)
	if v := f.locals[len(f.locals)-1]; v.inCell {
		f.store(v.name, f.push(definition))
	} else {
		f.closure(definition, definition.ParList, v.register) // the register is set before it is captured
	}
}

func (f *function) define(s *ast.FuncDefStmt) {
	if s.Name.Func != nil {
		f.assign([]ast.Expr{s.Name.Func}, []ast.Expr{s.Func})
		return
	}
	object, key, method := f.register(s.Name.Receiver), f.constantOperand(vm.String(s.Name.Method)), f.reserve(1)
	parameters := *s.Func.ParList
	parameters.Names = append([]string{"self"}, parameters.Names...)
	f.closure(s.Func, &parameters, method)
	f.emit(lua.OP_SETTABLE, object, key, method)
	f.name(f.describe(s.Name.Receiver))
}

func (f *function) assign(targets, values []ast.Expr) {
	if len(targets) == 1 && len(values) == 1 {
		f.assignOne(targets[0], values[0])
		return
	}
	// Everything is evaluated into temporaries before the first store.
	objects := make([]int, len(targets))
	for i, target := range targets {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			objects[i] = f.push(field.Object)
			f.push(field.Key)
		}
	}
	first := f.free
	f.pushExactly(values, len(targets))
	for i, target := range slices.Backward(targets) {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			f.emit(lua.OP_SETTABLE, objects[i], objects[i]+1, first+i)
			f.name(f.describe(field.Object))
		} else {
			f.store(target.(*ast.IdentExpr).Value, first+i)
		}
		f.free = first + i
	}
}

func (f *function) assignOne(target, value ast.Expr) {
	if v := f.plainLocal(target); v != nil {
		v.assigned = true
		f.into(value, v.register)
	} else if field, ok := target.(*ast.AttrGetExpr); ok {
		at := f.operands(f.register, field.Object, field.Key, value)
		f.emit(lua.OP_SETTABLE, at[0], at[1], at[2])
		f.name(f.describe(field.Object))
	} else {
		f.store(target.(*ast.IdentExpr).Value, f.register(value))
	}
}

func (f *function) returnValues(values []ast.Expr) {
	first := f.free
	if len(values) == 1 {
		if !isOpen(values[0]) {
			f.emit(lua.OP_RETURN, f.register(values[0]), 2, 0)
			return
		}
		if call, ok := values[0].(*ast.FuncCallExpr); ok {
			f.pushCall(call, open)
			last := &f.proto.Code[f.here()-1]
			*last = *last&(1<<26-1) | uint32(lua.OP_TAILCALL)<<26
			return
		}
	}
	if len(values) == 0 || !isOpen(values[len(values)-1]) {
		f.pushAll(values)
		f.emit(lua.OP_RETURN, first, len(values)+1, 0)
		return
	}
	f.pushConstant(vm.OpSpread) // or a long list could be handed down many frames for nothing
	f.call(first, f.pushAll(values), open)
	f.emit(lua.OP_RETURN, first, 0, 0)
}

// branches compiles if and each elseif in a loop, since the parser nests them without limit.
func (f *function) branches(s *ast.IfStmt) {
	var done []int
	for {
		skip := f.jumpIf(false, s.Condition, nil)
		f.block(s.Then)
		if len(s.Else) > 0 {
			done = append(done, f.jump())
		}
		f.land(skip...)
		if len(s.Else) == 1 {
			if next, ok := s.Else[0].(*ast.IfStmt); ok {
				s = next
				continue
			}
		}
		f.block(s.Else)
		f.land(done...)
		return
	}
}

// loop gives a loop its own scope and its own target for break.
func (f *function) loop(compile func()) {
	outerBreaks, outerLocals := f.breaks, len(f.locals)
	f.breaks = new([]int)
	compile()
	f.land(*f.breaks...)
	f.breaks = outerBreaks
	f.leaveScope(outerLocals)
}

func (f *function) while(s *ast.WhileStmt) {
	top := f.here()
	*f.breaks = f.jumpIf(false, s.Condition, nil)
	f.statements(s.Stmts)
	f.aim(top, f.jump())
}

func (f *function) repeat(s *ast.RepeatStmt) {
	top := f.here()
	f.statements(s.Stmts)
	f.aim(top, f.jumpIf(false, s.Condition, nil)...)
}

func (f *function) numericFor(s *ast.NumberForStmt) {
	bounds := []ast.Expr{s.Init, s.Limit, s.Step}
	if s.Step == nil {
		bounds[2] = &ast.NumberExpr{Value: "1"}
	}
	base := f.free
	if slices.ContainsFunc(bounds, func(e ast.Expr) bool { return !f.isNumber(e) }) {
		f.pushConstant(vm.OpForRange)
	}
	for _, bound := range bounds {
		f.push(bound)
	}
	f.line = s.Line()
	if f.free > base+len(bounds) {
		f.call(base, false, len(bounds))
	}
	f.declareAll([]string{"(for index)", "(for limit)", "(for step)"})
	prepare := f.here()
	f.emitWide(lua.OP_FORPREP, base, 0)
	f.loopBody(s, []string{s.Name}, s.Stmts)
	f.land(prepare)
	f.emitWide(lua.OP_FORLOOP, base, 0)
	f.aim(prepare+1, f.here()-1)
}

func (f *function) genericFor(s *ast.GenericForStmt) {
	base := f.free
	f.pushExactly(s.Exprs, 3)
	f.declareAll([]string{"(for generator)", "(for state)", "(for control)"})
	enter := f.jump()
	f.loopBody(s, s.Names, s.Stmts)
	f.land(enter)
	f.emit(lua.OP_TFORLOOP, base, 0, len(s.Names))
	f.aim(enter+1, f.jump())
}

func (f *function) loopBody(loop ast.Stmt, names []string, body []ast.Stmt) {
	f.reserve(len(names))
	f.declareAll(names)
	f.statements(body)
	f.line = loop.Line()
}
