package list

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// maxNumberDigits keeps twice a number within 63 bits.
const maxNumberDigits = 18

// An Entry is one element as it is stored. It starts with a varint: twice the length of the text that follows, or
// for a plain decimal number twice that number plus one. An element has only one entry, so entries can be compared.
type Entry []byte

// Digits is room for the text of an element that is a number.
type Digits [maxNumberDigits]byte

// AppendEntry appends an element's entry.
func AppendEntry(out, element []byte) []byte {
	if n, ok := plainNumber(element); ok {
		return binary.AppendUvarint(out, n<<1|1)
	}
	return append(binary.AppendUvarint(out, uint64(len(element))<<1), element...)
}

func plainNumber(text []byte) (n uint64, ok bool) {
	if len(text) == 0 || len(text) > maxNumberDigits || text[0] == '0' && len(text) > 1 {
		return 0, false
	}
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = n*10 + uint64(digit-'0')
	}
	return n, true
}

// Text gives the element, which lies in the entry or in room.
func (e Entry) Text(room *Digits) []byte {
	head, size := binary.Uvarint(e)
	if head&1 == 1 {
		return strconv.AppendUint(room[:0], head>>1, 10)
	}
	return e[size:]
}

// entryBytes measures the first of some entries.
func entryBytes(entries []byte) int {
	head, size := uint64(entries[0]), 1
	if head >= 0x80 {
		head, size = binary.Uvarint(entries)
	}
	if head&1 == 1 {
		return size
	}
	return size + int(head>>1)
}

// Skip gives the size of the first count entries.
func Skip(entries []byte, count int) (size int) {
	for range count {
		size += entryBytes(entries[size:])
	}
	return size
}

// Valid reports whether bytes from outside are just what AppendEntry makes of that many elements.
func Valid(entries []byte, count int) bool {
	var room Digits
	var again []byte
	for ; len(entries) > 0; count-- {
		head, size := binary.Uvarint(entries)
		if size <= 0 || head&1 == 0 && head>>1 > uint64(len(entries)-size) {
			return false
		}
		if again = AppendEntry(again[:0], Entry(entries[:entryBytes(entries)]).Text(&room)); !bytes.HasPrefix(entries, again) {
			return false
		}
		entries = entries[len(again):]
	}
	return count == 0
}
