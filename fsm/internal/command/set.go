package command

import (
	"bytes"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"

	"tally/fsm/internal/keyspace"
)

// condition is what SET, MSETEX or DELEX requires of a key.
type condition uint8

const (
	always condition = iota
	ifMissing
	ifExists
	ifEqual
	ifUnequal
	ifDigestEqual
	ifDigestUnequal
)

func conditionOf(word []byte) condition {
	for i, name := range [...]string{"nx", "xx", "ifeq", "ifne", "ifdeq", "ifdne"} {
		if is(word, name) {
			return ifMissing + condition(i)
		}
	}
	return always
}

func (k condition) compares() bool { return k >= ifEqual }

// holds checks a condition, which for a comparison needs a string and something to compare it with.
func (c *call) holds(k condition, value keyspace.Value, operand []byte) (bool, error) {
	const digestDigits = 16
	switch {
	case k == always:
		return true, nil
	case value.Kind == keyspace.Missing:
		return k == ifMissing || k == ifUnequal || k == ifDigestUnequal, nil
	case !k.compares():
		return k == ifExists, nil
	case value.Kind != keyspace.String:
		return false, errWrongType
	case k == ifEqual || k == ifUnequal:
		return bytes.Equal(value.Text, operand) == (k == ifEqual), nil
	case len(operand) != digestDigits:
		return false, failure("ERR must be exactly 16 hexadecimal characters")
	}
	if err := c.afford(int64(len(value.Text) / copiedBytesPerWork)); err != nil {
		return false, err
	}
	return is(operand, fmt.Sprintf("%016x", xxh3.Hash(value.Text))) == (k == ifDigestEqual), nil
}

type setOptions struct {
	condition condition
	operand   []byte
	expiry    expiry
	replyOld  bool
}

// parseSetOptions reads the options of SET, or those that MSETEX shares with it.
func parseSetOptions(rest [][]byte, oneKey bool) (o setOptions, err error) {
	for len(rest) > 0 {
		taken, k := 1, conditionOf(rest[0])
		compatible := k != always && (o.condition == always || o.condition == k)
		switch {
		case compatible && !k.compares():
			o.condition = k
		case compatible && oneKey && len(rest) > 1:
			o.condition, o.operand, taken = k, rest[1], 2
		case oneKey && is(rest[0], "get"):
			o.replyOld = true
		default:
			if taken = o.expiry.take(rest, keeping); taken == 0 {
				return o, errSyntax
			}
		}
		rest = rest[taken:]
	}
	return o, nil
}

// setText replaces a key's value, and its deadline as form says.
func (c *call) setText(key *keyspace.Writer, text []byte, form timeForm, deadlineMs int64) {
	switch {
	case form == keeping:
		key.SetText(text, key.DeadlineMs)
	case form.isTime() && deadlineMs <= c.nowMs():
		key.Delete()
	default:
		key.SetText(text, deadlineMs)
	}
}

// setIf is the SET family. It replies only if asked for the old value.
func (c *call) setIf(text []byte, o setOptions) (done bool, err error) {
	deadlineMs, err := c.deadlineOf(o.expiry)
	if err != nil {
		return false, err
	}
	key, err := c.db().Open(c.args[1])
	if err != nil {
		return false, err
	}
	if o.replyOld {
		if err := checkKind(key.Kind, keyspace.String); err != nil {
			return false, err
		}
	}
	// The old value is copied only after the last check: no limit counts a reply that an error replaces.
	if done, err = c.holds(o.condition, key.Value, o.operand); err != nil {
		return false, err
	}
	if o.replyOld {
		c.text(key.Value)
	}
	if done {
		c.setText(&key, text, o.expiry.form, deadlineMs)
	}
	return done, nil
}

func set(c *call) error {
	o, err := parseSetOptions(c.args[3:], true)
	if err != nil {
		return err
	}
	done, err := c.setIf(c.args[2], o)
	if !o.replyOld && done {
		c.ok()
	} else if !o.replyOld {
		c.null()
	}
	return err
}

func setNX(c *call) error {
	done, err := c.setIf(c.args[2], setOptions{condition: ifMissing})
	c.truth(done)
	return err
}

func setEx(form timeForm) handler {
	return func(c *call) error {
		_, err := c.setIf(c.args[3], setOptions{expiry: expiry{form, c.args[2]}})
		c.ok()
		return err
	}
}

func getSet(c *call) error {
	_, err := c.setIf(c.args[2], setOptions{replyOld: true})
	return err
}

// setAllIf sets all pairs of keys and values, or none.
func (c *call) setAllIf(pairs [][]byte, o setOptions) (done bool, err error) {
	if len(pairs)%2 != 0 {
		return false, failure(wrongArity(c.cmd.name))
	}
	deadlineMs, err := c.deadlineOf(o.expiry)
	if err != nil {
		return false, err
	}
	for at := 0; at < len(pairs) && o.condition != always; at += 2 {
		if missing := c.db().Get(pairs[at]).Kind == keyspace.Missing; missing != (o.condition == ifMissing) {
			return false, c.checkUnsealed(pairs, 2)
		}
	}
	return true, c.writeEach(pairs, 2, func(key keyspace.Writer, at int) {
		c.setText(&key, pairs[at+1], o.expiry.form, deadlineMs)
	})
}

func mSet(c *call) error {
	_, err := c.setAllIf(c.args[1:], setOptions{})
	c.ok()
	return err
}

func mSetNX(c *call) error {
	done, err := c.setAllIf(c.args[1:], setOptions{condition: ifMissing})
	c.truth(done)
	return err
}

func mSetEx(c *call) error {
	count, rest := c.args[1], c.args[2:]
	pairs, err := parseCount(count, math.MaxInt32, failure("ERR invalid numkeys value"))
	if err != nil {
		return err
	}
	if pairs > len(rest)/2 {
		return failure("ERR wrong number of key-value pairs")
	}
	o, err := parseSetOptions(rest[2*pairs:], false)
	if err != nil {
		return err
	}
	done, err := c.setAllIf(rest[:2*pairs], o)
	c.truth(done)
	return err
}

// parseCount reads an integer from 1 to limit.
func parseCount(text []byte, limit int64, malformed error) (int, error) {
	n, err := parseInt(text)
	if err != nil || n < 1 || n > limit {
		return 0, malformed
	}
	return int(n), nil
}

func delEx(c *call) error {
	if len(c.args) == 2 {
		return del(c)
	}
	if len(c.args) != 4 {
		return failure(wrongArity(c.cmd.name))
	}
	key, err := c.db().Open(c.args[1])
	k := conditionOf(c.args[2])
	switch {
	case err != nil:
		return err
	case key.Kind != keyspace.String && key.Kind != keyspace.Missing:
		return failure("ERR Key should be of string type if conditions are specified")
	case key.Kind == keyspace.String && !k.compares():
		return failure("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	held, err := c.holds(k, key.Value, c.args[3])
	c.truth(held && key.Delete())
	return err
}
