package command

import (
	"encoding/binary"
	"math/bits"

	"tally/fsm/internal/keyspace"
)

const (
	errBitOffset failure = "ERR bit offset is not an integer or out of range"
	// maxBitOffset is Redis's. Reads go that far; a write must also fit in a value.
	maxBitOffset = 8*redisMaxValueBytes - 1
)

// parseBitOffset reads an offset that counts in units of unitBits.
func parseBitOffset(text []byte, unitBits int64) (int64, error) {
	n, err := parseInt(text)
	if err != nil || n < 0 || n > maxBitOffset/unitBits {
		return 0, errBitOffset
	}
	return n * unitBits, nil
}

// readBits gives width bits, most significant first. Those past the end of text are zero.
func readBits(text []byte, offset, width int64) (n uint64) {
	for at := offset; at < offset+width; at++ {
		n <<= 1
		if at/8 < int64(len(text)) {
			n |= uint64(text[at/8] >> (7 - at%8) & 1)
		}
	}
	return n
}

// writeBits stores the low width bits of n. It leaves the key, and so its watches, alone if they are there already.
func writeBits(key *keyspace.Writer, offset, width int64, n uint64) {
	flips := (readBits(key.Text, offset, width) ^ n) << (64 - width)
	if flips == 0 {
		return
	}
	var window [9]byte // 64 bits that start anywhere in a byte
	first, length := offset/8, (offset%8+width+7)/8
	copy(window[:length], key.Text[first:])
	for at := offset % 8; flips != 0; at, flips = at+1, flips<<1 {
		window[at/8] ^= byte(flips>>63) << (7 - at%8)
	}
	key.Overwrite(int(first), window[:length])
}

func getBit(c *call) error {
	offset, err := parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	value, err := c.read(keyspace.String)
	c.truth(readBits(value.Text, offset, 1) == 1)
	return err
}

func setBit(c *call) error {
	offset, err := parseBitOffset(c.args[2], 1)
	if err != nil {
		return err
	}
	bit, err := parseInt(c.args[3])
	if err != nil || bit&^1 != 0 {
		return failure("ERR bit is not an integer or out of range")
	}
	key, err := c.open(keyspace.String)
	if err != nil {
		return err
	}
	if err := c.extend(&key, offset/8+1); err != nil {
		return err
	}
	c.truth(readBits(key.Text, offset, 1) == 1)
	writeBits(&key, offset, 1, uint64(bit))
	return nil
}

func bitCount(c *call) error {
	first, last, unitBits, err := parseBitRange(c.args[2:])
	if err != nil {
		return err
	}
	value, err := c.read(keyspace.String)
	if err != nil {
		return err
	}
	from, to := clampRange(first, last, int64(len(value.Text))*8/unitBits)
	from, to = from*unitBits, to*unitBits
	if err := c.afford((to - from) / 8 / (4 * copiedBytesPerWork)); err != nil {
		return err
	}
	head := readBits(value.Text, from/8*8, from%8)
	tail := readBits(value.Text, to/8*8, to%8)
	c.count(countOnes(value.Text[from/8:to/8]) - bits.OnesCount64(head) + bits.OnesCount64(tail))
	return nil
}

func parseBitRange(args [][]byte) (first, last, unitBits int64, err error) {
	if len(args) == 0 {
		return 0, -1, 8, nil
	}
	if len(args) != 2 && len(args) != 3 {
		return 0, 0, 0, errSyntax
	}
	first, last, err = parseRange(args[0], args[1])
	switch {
	case err != nil || len(args) == 2 || is(args[2], "byte"):
		return first, last, 8, err
	case is(args[2], "bit"):
		return first, last, 1, nil
	}
	return 0, 0, 0, errSyntax
}

func countOnes(text []byte) (ones int) {
	for ; len(text) >= 8; text = text[8:] {
		ones += bits.OnesCount64(binary.LittleEndian.Uint64(text))
	}
	for _, b := range text {
		ones += bits.OnesCount8(b)
	}
	return ones
}
