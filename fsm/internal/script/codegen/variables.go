package codegen

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

// variable is a local, or one of a Thread's variables.
//
// A closure takes a copy of each variable that it uses. gopher-lua's open upvalues are never left open:
// any error detaches all of them, even under pcall, and every return scans them all. So a variable
// that is both captured and assigned lives in a cell, and it is the cell that is copied.
type variable struct {
	name     string
	owner    *function
	register int
	shadowed *variable // the declaration that this one hides
	global   bool
	captured bool
	assigned bool
	inCell   bool // fixed at the declaration
}

// cellKey is where a cell keeps its value.
const cellKey = vm.Number(1)

// declare names the first register above the locals.
func (f *function) declare(name string) *variable {
	f.checkLimit(len(f.locals)+1, maxLocals, "local variables")
	if f.declared == len(f.variables) {
		f.variables = append(f.variables, &variable{name: name})
	}
	v := f.variables[f.declared]
	f.declared++
	v.owner, v.register, v.shadowed, v.inCell = f, len(f.locals), f.visible[name], v.captured && v.assigned
	f.visible[name] = v
	f.locals = append(f.locals, v)
	return v
}

// declareAll names registers that already hold their values.
func (f *function) declareAll(names []string) {
	for _, name := range names {
		if v := f.declare(name); v.inCell {
			f.enclose(v)
		}
	}
}

// enclose replaces a variable's value by a cell that holds it.
func (f *function) enclose(v *variable) {
	base := f.pushConstant(vm.OpCell)
	f.move(f.reserve(1), v.register)
	f.call(base, false, 1)
	f.move(v.register, base)
	f.free = base
}

// leaveScope forgets all but the first n locals.
func (f *function) leaveScope(n int) {
	for _, v := range slices.Backward(f.locals[n:]) {
		f.visible[v.name] = v.shadowed
		f.foundShared = f.foundShared || v.captured && v.assigned
	}
	f.locals, f.free = f.locals[:n], n
}

// upvalue is the index under which f holds its copy of v.
func (f *function) upvalue(v *variable) int {
	i := slices.Index(f.upvalues, v)
	if i < 0 {
		i = len(f.upvalues)
		f.checkLimit(i+1, maxUpvalues+len(f.language.Variables), "upvalues")
		f.upvalues = append(f.upvalues, v)
		v.captured = true
	}
	return i
}

// holder returns a register with v's value or cell.
func (f *function) holder(v *variable) int {
	if v.owner == f {
		return v.register
	}
	register := f.reserve(1)
	f.emit(lua.OP_GETUPVAL, register, f.upvalue(v), 0)
	return register
}

// asLocal returns the variable if e is one of f's locals, else nil.
func (f *function) asLocal(e ast.Expr) *variable {
	if name, ok := e.(*ast.IdentExpr); ok {
		if v := f.visible[name.Value]; v != nil && v.owner == f {
			return v
		}
	}
	return nil
}

// plainLocal is asLocal for the locals whose value is in a register.
func (f *function) plainLocal(e ast.Expr) *variable {
	if f.isCellLocal(e) {
		return nil
	}
	return f.asLocal(e)
}

func (f *function) isCellLocal(e ast.Expr) bool {
	v := f.asLocal(e)
	return v != nil && v.inCell
}

func (f *function) load(name string, to int) {
	switch v := f.visible[name]; {
	case v == nil:
		f.emit(lua.OP_GETTABLE, to, f.pushConstant(f.language.Globals), f.constantOperand(vm.String(name)))
	case v.inCell:
		f.emit(lua.OP_GETTABLE, to, f.holder(v), f.constantOperand(cellKey))
	case v.owner == f:
		f.move(to, v.register)
	default:
		f.emit(lua.OP_GETUPVAL, to, f.upvalue(v), 0)
	}
}

func (f *function) store(name string, from int) {
	v := f.visible[name]
	if v == nil || v.global {
		f.emit(lua.OP_SETTABLE, f.pushConstant(f.language.Globals), f.constantOperand(vm.String(name)), from)
		return
	}
	v.assigned = true
	if holder := f.holder(v); v.inCell {
		f.emit(lua.OP_SETTABLE, holder, f.constantOperand(cellKey), from)
	} else {
		f.move(holder, from)
	}
}

func (f *function) closure(e *ast.FunctionExpr, parameters *ast.ParList, to int) {
	inner := f.newFunction(f, e.Line())
	f.proto.FunctionPrototypes = append(f.proto.FunctionPrototypes, inner.compile(parameters, e.Stmts))

	base := f.pushConstant(vm.OpClosure)
	f.pushConstant(vm.Number(len(inner.upvalues)))
	f.call(base, false, 0)
	f.emitWide(lua.OP_CLOSURE, to, len(f.proto.FunctionPrototypes)-1)
	for _, v := range inner.upvalues {
		if v.owner == f {
			f.emit(lua.OP_MOVE, 0, v.register, 0)
		} else {
			f.emit(lua.OP_GETUPVAL, 0, f.upvalue(v), 0)
		}
	}
	f.emit(lua.OP_CLOSE, 0, 0, 0)
}

// describe names an expression for error messages.
func (f *function) describe(e ast.Expr) vm.Operand {
	switch e := e.(type) {
	case *ast.IdentExpr:
		switch v := f.visible[e.Value]; {
		case v == nil || v.global:
			return vm.Operand{Kind: "global", Name: e.Value}
		case v.owner == f:
			return vm.Operand{Kind: "local", Name: e.Value}
		}
		return vm.Operand{Kind: "upvalue", Name: e.Value}
	case *ast.AttrGetExpr:
		if key, ok := e.Key.(*ast.StringExpr); ok {
			return vm.Operand{Kind: "field", Name: key.Value}
		}
		return vm.Operand{Kind: "field", Name: "?"}
	}
	return vm.Operand{}
}
