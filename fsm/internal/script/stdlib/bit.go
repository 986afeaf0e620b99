package stdlib

import (
	"fmt"
	"math"
	"math/bits"

	"tally/fsm/internal/script/vm"
)

var bitLibrary = vm.NewLibrary(map[string]vm.Builtin{
	"tobit":   func(t *vm.Thread) int { return returnBits(t, checkBits(t, 1)) },
	"bnot":    func(t *vm.Thread) int { return returnBits(t, ^checkBits(t, 1)) },
	"bswap":   func(t *vm.Thread) int { return returnBits(t, bits.ReverseBytes32(checkBits(t, 1))) },
	"band":    fold(func(a, b uint32) uint32 { return a & b }),
	"bor":     fold(func(a, b uint32) uint32 { return a | b }),
	"bxor":    fold(func(a, b uint32) uint32 { return a ^ b }),
	"lshift":  shift(func(a uint32, n int) uint32 { return a << n }),
	"rshift":  shift(func(a uint32, n int) uint32 { return a >> n }),
	"arshift": shift(func(a uint32, n int) uint32 { return uint32(int32(a) >> n) }),
	"rol":     shift(bits.RotateLeft32),
	"ror":     shift(func(a uint32, n int) uint32 { return bits.RotateLeft32(a, -n) }),
	"tohex":   toHex,
}, nil)

// checkBits rounds an argument and takes its low 32 bits, by the addition that LuaBitOp uses.
func checkBits(t *vm.Thread, i int) uint32 {
	n := t.CheckNumber(i)
	if math.IsNaN(n) {
		return 0
	}
	return uint32(math.Float64bits(n + (1<<52 + 1<<51)))
}

func returnBits(t *vm.Thread, b uint32) int { return t.Return(vm.Number(int32(b))) }

func fold(op func(a, b uint32) uint32) vm.Builtin {
	return func(t *vm.Thread) int {
		t.SpendValues(t.Count())
		result := checkBits(t, 1)
		for i := t.Count(); i > 1; i-- {
			result = op(result, checkBits(t, i))
		}
		return returnBits(t, result)
	}
}

func shift(op func(a uint32, n int) uint32) vm.Builtin {
	return func(t *vm.Thread) int { return returnBits(t, op(checkBits(t, 1), int(checkBits(t, 2)&31))) }
}

func toHex(t *vm.Thread) int {
	b, digits, layout := checkBits(t, 1), 8, "%08x"
	if t.Count() > 1 {
		digits = int(int32(checkBits(t, 2)))
	}
	if digits < 0 {
		digits, layout = -digits, "%08X"
	}
	t.Spend(3)
	return t.Return(t.NewString(fmt.Appendf(nil, layout, b)[8-min(digits, 8):]))
}
