package script

import (
	"tally/fsm/internal/number"
	"tally/fsm/internal/script/vm"
)

// appendArgument writes a number as Redis hands it to a command.
func appendArgument(out []byte, n float64) []byte {
	if name, special := vm.NonFinite(n); special {
		return append(out, name...)
	}
	if n == 0 {
		return append(out, '0')
	}
	return number.AppendShortest(out, n)
}
