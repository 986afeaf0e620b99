package codegen

import (
	"math/bits"
	"slices"
	"sync"

	"tally/fsm/internal/script/vm"
)

// Sizes in bytes, near what Go takes. They decide which scripts stay cached, so they are constants and never measured.
const (
	functionBytes    = 400
	instructionBytes = 8 // with its line
	constantBytes    = 32
	namedBytes       = 16 // an operand that has a name
	operandBytes     = 32 // each different name
)

// finish gives back the room that the function's slices have to spare, and counts what stays.
func (f *function) finish() {
	p, source := f.proto, f.source
	p.Code, p.Constants, p.FunctionPrototypes = slices.Clone(p.Code), slices.Clone(p.Constants), slices.Clone(p.FunctionPrototypes)
	source.Lines, source.Operands = slices.Clone(source.Lines), slices.Clone(source.Operands)
	p.DbgSourcePositions = positions[bits.Len(uint(len(p.Code)))]()[:len(p.Code)]

	f.bytes += functionBytes + instructionBytes*len(p.Code) + constantBytes*len(p.Constants) + namedBytes*len(source.Operands)
	for _, constant := range p.Constants {
		if text, ok := constant.(vm.String); ok {
			f.bytes += len(text)
		}
	}
}

// intern gives the chunk's one copy of an operand's name.
func (c *compiler) intern(operand vm.Operand) *vm.Operand {
	shared := c.operandNames[operand]
	if shared == nil {
		shared = new(operand)
		c.operandNames[operand] = shared
		c.bytes += operandBytes + len(operand.Name)
	}
	return shared
}

// positions[n] gives the numbers from 1 to 2^n, which all functions of about that length share as the "lines"
// of their instructions. See vm.Source.
var positions = func() (byBits [32]func() []int) {
	for n := range byBits {
		byBits[n] = sync.OnceValue(func() []int {
			numbers := make([]int, 1<<n)
			for i := range numbers {
				numbers[i] = i + 1
			}
			return numbers
		})
	}
	return byBits
}()
