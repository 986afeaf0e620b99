package command

import (
	"bytes"
	"math"

	"tally/fsm/internal/keyspace"
)

type bitVerb uint8

const (
	bitGet bitVerb = iota
	bitSet
	bitAdd
)

type overflowRule uint8

const (
	wrapAround overflowRule = iota
	saturate
	giveUp
)

// bitOperation is one GET, SET or INCRBY of a BITFIELD.
type bitOperation struct {
	verb          bitVerb
	signed        bool
	width, offset int64
	operand       int64
	overflow      overflowRule
}

func bitFieldRO(c *call) error { return c.bitField(false) }

func bitField(c *call) error { return c.bitField(true) }

func (c *call) bitField(mayWrite bool) error {
	operations, writtenBytes, err := parseBitOperations(c.args[2:])
	switch {
	case err != nil:
		return err
	case writtenBytes == 0:
		value, err := c.read(keyspace.String)
		c.array(len(operations))
		for _, op := range operations {
			c.integer(op.read(value.Text))
		}
		return err
	case !mayWrite:
		return failure("ERR BITFIELD_RO only supports the GET subcommand")
	}
	key, err := c.open(keyspace.String)
	if err != nil {
		return err
	}
	if err := c.extend(&key, writtenBytes); err != nil {
		return err
	}
	c.array(len(operations))
	for _, op := range operations {
		if result, ok := op.apply(&key); ok {
			c.integer(result)
		} else {
			c.null()
		}
	}
	return nil
}

// parseBitOperations also gives the length that the string needs for the writes among them.
func parseBitOperations(rest [][]byte) (operations []bitOperation, writtenBytes int64, err error) {
	rule := wrapAround
	for len(rest) > 0 && err == nil {
		op, taken := bitOperation{overflow: rule}, 4
		switch word := rest[0]; {
		case is(word, "overflow") && len(rest) >= 2:
			rule, err = parseOverflowRule(rest[1])
			rest = rest[2:]
			continue
		case is(word, "get") && len(rest) >= 3:
			taken = 3
		case is(word, "set") && len(rest) >= 4:
			op.verb = bitSet
		case is(word, "incrby") && len(rest) >= 4:
			op.verb = bitAdd
		default:
			return nil, 0, errSyntax
		}
		if err = op.parsePlace(rest[1], rest[2]); err == nil && op.verb != bitGet {
			op.operand, err = parseInt(rest[3])
			writtenBytes = max(writtenBytes, (op.offset+op.width+7)/8)
		}
		operations, rest = append(operations, op), rest[taken:]
	}
	return operations, writtenBytes, err
}

func parseOverflowRule(word []byte) (overflowRule, error) {
	for rule, name := range [...]string{wrapAround: "wrap", saturate: "sat", giveUp: "fail"} {
		if is(word, name) {
			return overflowRule(rule), nil
		}
	}
	return 0, failure("ERR Invalid OVERFLOW type specified")
}

func (op *bitOperation) parsePlace(kind, offset []byte) (err error) {
	width, unsigned := bytes.CutPrefix(kind, []byte("u"))
	if !unsigned {
		width, op.signed = bytes.CutPrefix(kind, []byte("i"))
	}
	op.width, err = parseInt(width)
	if err != nil || op.width < 1 || op.width > 64 || !op.signed && (!unsigned || op.width == 64) {
		return failure("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	unitBits := int64(1)
	if index, indexed := bytes.CutPrefix(offset, []byte("#")); indexed {
		offset, unitBits = index, op.width
	}
	op.offset, err = parseBitOffset(offset, unitBits)
	return err
}

// truncate keeps the bits of n that fit the field.
func (op *bitOperation) truncate(n int64) int64 {
	spare := 64 - op.width
	if op.signed {
		return n << spare >> spare
	}
	return int64(uint64(n) << spare >> spare)
}

func (op *bitOperation) read(text []byte) int64 {
	return op.truncate(int64(readBits(text, op.offset, op.width)))
}

func (op *bitOperation) limits() (lowest, highest int64) {
	if op.signed {
		return math.MinInt64 >> (64 - op.width), math.MaxInt64 >> (64 - op.width)
	}
	return 0, math.MaxInt64 >> (63 - op.width)
}

// apply gives the operation's reply, or false if it gave up on an overflow.
func (op *bitOperation) apply(key *keyspace.Writer) (result int64, ok bool) {
	old := op.read(key.Text)
	if op.verb == bitGet {
		return old, true
	}
	lowest, highest := op.limits()
	// Redis takes a SET as too high if it is negative and unsigned, or so low that its distance from the top overflows.
	value, exact := op.operand, true
	upward := value > 0 || !op.signed || highest-value < 0
	if op.verb == bitAdd {
		value, exact = addInts(old, op.operand)
		upward = op.operand > 0
	}
	switch {
	case exact && lowest <= value && value <= highest:
	case op.overflow == giveUp:
		return 0, false
	case op.overflow == wrapAround:
		value = op.truncate(value)
	case upward:
		value = highest
	default:
		value = lowest
	}
	writeBits(key, op.offset, op.width, uint64(value))
	if op.verb == bitSet {
		return old, true
	}
	return value, true
}
