// Package codegen turns the tree from gopher-lua's parser into instructions for its virtual machine.
//
// It replaces gopher-lua's own compiler, which gets several ordinary programs wrong (compiler_test.go
// shows them), takes quadratic time over constants, and emits instructions that cannot be metered.
package codegen

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
	"github.com/yuin/gopher-lua/parse"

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

// Globals are all the globals that there are. Since none can be assigned, most are resolved while compiling.
type Globals struct {
	Table     *vm.Table // read-only, as is every table in it; decides what an unknown name does
	Variables []string  // the names of a Thread's variables
}

// Chunk is a piece of source text, with the names that errors give it.
type Chunk struct{ Text, Name, Origin string }

// Compile returns the chunk's main function, which is immutable. An error's text is in Lua's form.
func Compile(chunk Chunk, globals Globals) (main *lua.FunctionProto, err error) {
	if len(chunk.Text) > MaxSourceBytes {
		return nil, fmt.Errorf("%s: chunk exceeds the limit of %d bytes", chunk.Name, MaxSourceBytes)
	}
	body, err := parse.Parse(strings.NewReader(chunk.Text), chunk.Name)
	if err != nil {
		return nil, syntaxError(chunk, err)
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
	c := &compiler{chunk: chunk, globals: globals, numbers: map[string]float64{}}
	main = c.main(body)
	if c.foundShared {
		// Which variables need a cell shows only after their declarations have been compiled.
		main = c.main(body)
	}
	return main, nil
}

func syntaxError(chunk Chunk, err error) error {
	var syntax *parse.Error
	if !errors.As(err, &syntax) {
		return fmt.Errorf("%s: %w", chunk.Name, err)
	}
	line, near := syntax.Pos.Line, syntax.Token
	if line == parse.EOF {
		line, near = 1+strings.Count(chunk.Text, "\n"), "<eof>"
	}
	return fmt.Errorf("%s:%d: %s near '%.80s'", chunk.Name, line, syntax.Message, near)
}

// refusal is the panic that ends compiling.
type refusal struct {
	line   int
	reason string
}

// compiler holds what the functions of a chunk share.
type compiler struct {
	chunk       Chunk
	globals     Globals
	numbers     map[string]float64 // literals already parsed
	depth       int
	nesting     int
	visible     map[string]*variable // the innermost declaration of each name
	variables   []*variable          // in order of declaration; kept for the second pass
	declared    int                  // in this pass
	foundShared bool
}

func (c *compiler) main(body []ast.Stmt) *lua.FunctionProto {
	c.visible, c.declared = map[string]*variable{}, 0
	f := c.newFunction(nil, 1)
	for _, name := range c.globals.Variables {
		v := &variable{name: name, global: true}
		c.visible[name] = v
		f.upvalues = append(f.upvalues, v)
	}
	return f.compile(&ast.ParList{HasVargs: true}, body)
}
