package structs

import (
	"fmt"
	"math"
	"strings"

	"tally/fsm/internal/script/vm"
)

const (
	maxIntegerBytes  = 32
	defaultAlignment = 8
)

// format reads a format string, one option at a time.
type format struct {
	t         *vm.Thread
	rest      string
	bigEndian bool
	alignment int
}

// option is a letter of a format that stands for bytes. Its size is 0 if the data decides it.
type option struct {
	letter byte
	size   int
}

func newFormat(t *vm.Thread) format {
	text := t.CheckString(1)
	t.Spend(2 + len(text))
	text, _, _ = strings.Cut(text, "\x00")
	return format{t: t, rest: text, alignment: 1}
}

// next passes over the letters that only change a setting. If lenient, it also passes over unknown letters.
func (f *format) next(lenient bool) (o option, found bool) {
	for f.rest != "" {
		letter := f.rest[0]
		f.rest = f.rest[1:]
		switch letter {
		case 'b', 'B', 'x':
			return option{letter, 1}, true
		case 'h', 'H':
			return option{letter, 2}, true
		case 'f':
			return option{letter, 4}, true
		case 'l', 'L', 'T', 'd':
			return option{letter, 8}, true
		case 'i', 'I':
			size := f.number(4)
			if size > maxIntegerBytes {
				f.t.Errorf("integral size %d is larger than limit of %d", size, maxIntegerBytes)
			}
			return option{letter, size}, true
		case 'c':
			return option{letter, f.number(1)}, true
		case 's':
			return option{letter, 0}, true
		case '<', '>':
			f.bigEndian = letter == '>'
		case '!':
			if f.alignment = f.number(defaultAlignment); f.alignment == 0 || f.alignment&(f.alignment-1) != 0 {
				f.t.Errorf("alignment %d is not a power of 2", f.alignment)
			}
		case ' ':
		default:
			if !lenient || !isAlphanumeric(letter) {
				f.t.ArgError(1, fmt.Sprintf("invalid format option '%s'", []byte{letter}))
			}
		}
	}
	return option{}, false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

func (f *format) number(fallback int) (n int) {
	if f.rest == "" || !isDigit(f.rest[0]) {
		return fallback
	}
	for ; f.rest != "" && isDigit(f.rest[0]); f.rest = f.rest[1:] {
		if n = n*10 + int(f.rest[0]-'0'); n > math.MaxInt32 {
			f.t.Errorf("integral size overflow")
		}
	}
	return n
}

// padding is the number of bytes that align an option at an offset. As in C, sizes are taken for powers of 2.
func (f *format) padding(o option, offset int) int {
	if o.size == 0 || o.letter == 'c' {
		return 0
	}
	mask := min(o.size, f.alignment) - 1
	return (mask + 1 - offset&mask) & mask
}

// place is where the i-th least significant of size bytes goes.
func (f *format) place(i, size int) int {
	if f.bigEndian {
		return size - 1 - i
	}
	return i
}
