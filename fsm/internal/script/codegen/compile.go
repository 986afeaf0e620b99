// Package codegen turns the tree from gopher-lua's parser into instructions for its virtual machine.
//
// It replaces gopher-lua's own compiler, which gets several ordinary programs wrong (compiler_test.go
// shows them), takes quadratic time over constants, and emits instructions that cannot be metered.
package codegen

import (
	"fmt"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"

	"tally/fsm/internal/script/vm"
)

// MaxSourceBytes bounds one chunk.
const MaxSourceBytes = 256 << 10

// Lua 5.1's limits.
const (
	maxNesting   = 200
	maxLocals    = 200
	maxUpvalues  = 60
	maxRegisters = 250
)

// maxDepth bounds the recursion over chains such as a+b+c, which Lua does not count as nesting.
const maxDepth = 10_000

// Work is what Compile costs for a source of that size, in instructions.
func Work(sourceBytes int) int { return 200 + 12*min(sourceBytes, MaxSourceBytes) }

// Language is what a chunk is compiled against.
type Language struct {
	Parse Parser
	// Globals is read-only, as is every table in it, so most names are resolved while compiling.
	// It also decides what an unknown name does.
	Globals   *vm.Table
	Variables []string // the names of a Thread's variables
}

// Chunk is a piece of source text, with the names that errors give it.
type Chunk struct{ Text, Name, Origin string }

// Compiled is a compiled chunk. It is immutable.
type Compiled struct {
	Main  *lua.FunctionProto
	Bytes int // about what it takes in memory, computed from counts and lengths
}

// Compile compiles a chunk. An error's text is in Lua's form.
func Compile(chunk Chunk, language Language) (compiled Compiled, err error) {
	if len(chunk.Text) > MaxSourceBytes {
		return compiled, fmt.Errorf("%s: chunk exceeds the limit of %d bytes", chunk.Name, MaxSourceBytes)
	}
	body, err := language.Parse(chunk)
	if err != nil {
		return compiled, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			refused, ok := cause.(refusal)
			if !ok {
				panic(cause)
			}
			err = fmt.Errorf("%s:%d: %s", chunk.Name, refused.line, refused.reason)
		}
	}()
	c := &compiler{chunk: chunk, language: language, numbers: map[string]float64{}}
	main := c.main(body)
	if c.foundShared {
		// Which variables need a cell shows only after their declarations have been compiled.
		main = c.main(body)
	}
	return Compiled{main, c.bytes}, nil
}

// refusal is the panic that ends compiling.
type refusal struct {
	line   int
	reason string
}

// compiler holds what the functions of a chunk share.
type compiler struct {
	chunk        Chunk
	language     Language
	numbers      map[string]float64 // literals already parsed
	depth        int
	nesting      int
	visible      map[string]*variable // the innermost declaration of each name
	variables    []*variable          // in order of declaration; kept for the second pass
	declared     int                  // in this pass
	foundShared  bool
	operandNames map[vm.Operand]*vm.Operand // in this pass
	bytes        int                        // that the functions of this pass take
}

func (c *compiler) main(body []ast.Stmt) *lua.FunctionProto {
	c.visible, c.declared = map[string]*variable{}, 0
	c.operandNames, c.bytes = map[vm.Operand]*vm.Operand{}, 0
	f := c.newFunction(nil, 1)
	for _, name := range c.language.Variables {
		v := &variable{name: name, global: true}
		c.visible[name] = v
		f.upvalues = append(f.upvalues, v)
	}
	return f.compile(&ast.ParList{HasVargs: true}, body)
}
