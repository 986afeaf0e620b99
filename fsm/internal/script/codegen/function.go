package codegen

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

// The layout of gopher-lua's instructions: 6 bits of opcode, 8 of A, and either 9 each of C and B, or 18 of Bx.
const (
	maxBx       = 1<<18 - 1
	jumpBias    = maxBx >> 1
	constantBit = 1 << 8 // in B or C: a constant, not a register
)

// function is one function being compiled.
//
// Registers are used as a stack: the locals, then temporaries up to free. gopher-lua wipes all
// registers above the results of a call, so calls are made only at the top.
type function struct {
	*compiler
	parent    *function
	proto     *lua.FunctionProto
	source    *vm.Source
	constants map[vm.Value]int
	locals    []*variable // locals[i] is in register i
	upvalues  []*variable
	free      int
	line      int    // of the instructions being emitted
	breaks    *[]int // the jumps out of the innermost loop; nil outside loops
}

func (c *compiler) newFunction(parent *function, line int) *function {
	source := &vm.Source{Name: c.chunk.Name, Origin: c.chunk.Origin}
	return &function{
		compiler: c, parent: parent, source: source, line: line,
		proto:     &lua.FunctionProto{LineDefined: line, NumUsedRegisters: 1, Constants: []vm.Value{source}},
		constants: map[vm.Value]int{},
	}
}

func (f *function) compile(parameters *ast.ParList, body []ast.Stmt) *lua.FunctionProto {
	if parameters.HasVargs {
		f.proto.IsVarArg = lua.VarArgIsVarArg
	}
	f.reserve(len(parameters.Names))
	f.proto.NumParameters = uint8(len(parameters.Names))
	f.declareAll(parameters.Names)
	f.block(body)
	f.leaveScope(0)
	f.emit(lua.OP_RETURN, 0, 1, 0)
	f.proto.NumUpvalues = uint8(len(f.upvalues))
	f.finish()
	return f.proto
}

func (f *function) refuse(format string, args ...any) {
	panic(refusal{f.line, fmt.Sprintf(format, args...)})
}

func (f *function) checkLimit(count, limit int, what string) {
	switch {
	case count <= limit:
	case f.parent == nil:
		f.refuse("main function has more than %d %s", limit, what)
	default:
		f.refuse("function at line %d has more than %d %s", f.proto.LineDefined, limit, what)
	}
}

// nest counts a level of nesting until the function that it returns is called.
func (f *function) nest() (leave func()) {
	if f.nesting++; f.nesting > maxNesting {
		f.refuse("chunk has too many syntax levels")
	}
	return func() { f.nesting-- }
}

// descend is nest for every expression, chains too.
func (f *function) descend() (leave func()) {
	if f.depth++; f.depth > maxDepth {
		f.refuse("function or expression too complex")
	}
	return func() { f.depth-- }
}

// reserve takes n registers and returns the first.
func (f *function) reserve(n int) int {
	if f.free += n; f.free > maxRegisters {
		f.refuse("function or expression too complex")
	}
	// One to spare: gopher-lua's tail call drops a frame's last register.
	f.proto.NumUsedRegisters = max(f.proto.NumUsedRegisters, uint8(f.free+1))
	return f.free - n
}

func (f *function) here() int { return len(f.proto.Code) }

func (f *function) emit(op, a, b, c int) { f.emitWide(op, a, c<<9|b) }

func (f *function) emitWide(op, a, bx int) {
	f.proto.Code = append(f.proto.Code, uint32(op<<26|a<<18|bx))
	f.source.Lines = append(f.source.Lines, int32(f.line))
}

// name records where the operands of the last instruction came from.
func (f *function) name(operands ...vm.Operand) {
	for place, operand := range operands {
		if operand.Kind != "" {
			named := vm.NamedOperand{Operand: f.intern(operand), Instruction: int32(f.here() - 1), Place: int32(place)}
			f.source.Operands = append(f.source.Operands, named)
		}
	}
}

// jump emits a jump whose target land or aim sets later.
func (f *function) jump() int {
	f.emitWide(lua.OP_JMP, 0, 0)
	return f.here() - 1
}

func (f *function) aim(target int, jumps ...int) {
	for _, pc := range jumps {
		offset := target - (pc + 1)
		if max(offset, -offset) > jumpBias {
			f.refuse("control structure too long")
		}
		f.proto.Code[pc] |= uint32(offset + jumpBias)
	}
}

// land makes jumps arrive at the next instruction.
func (f *function) land(jumps ...int) { f.aim(f.here(), jumps...) }

func (f *function) constant(v vm.Value) int {
	key := v
	if n, ok := v.(vm.Number); ok && n == 0 && math.Signbit(float64(n)) {
		key = nil // as a key, -0 would be taken for 0
	}
	i, known := f.constants[key]
	if !known {
		i = len(f.proto.Constants)
		f.checkLimit(i, maxBx, "constants")
		f.proto.Constants = append(f.proto.Constants, v)
		f.constants[key] = i
	}
	return i
}

// pushConstant loads v into a new register.
func (f *function) pushConstant(v vm.Value) int {
	register := f.reserve(1)
	f.emitWide(lua.OP_LOADK, register, f.constant(v))
	return register
}

// constantOperand returns v in the form that B and C take.
func (f *function) constantOperand(v vm.Value) int {
	if i := f.constant(v); i < constantBit {
		return constantBit | i
	}
	return f.pushConstant(v)
}

func (f *function) move(to, from int) {
	if to != from {
		f.emit(lua.OP_MOVE, to, from, 0)
	}
}

// open stands for a number of values that is known only at run time.
const open = -1

// call calls the function in register base with all above it, and leaves the results in their place.
func (f *function) call(base int, openArgs bool, results int) {
	b := f.free - base
	if openArgs {
		b = 0
	}
	f.emit(lua.OP_CALL, base, b, results+1)
	f.free = base
	f.reserve(max(results, 0))
}
