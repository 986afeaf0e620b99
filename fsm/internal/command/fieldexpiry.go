package command

import (
	"math"
	"math/bits"

	"tally/fsm/internal/keyspace"
)

const maxFieldDeadlineMs = 1<<46 - 1

// What the HEXPIRE family replies for a field that exists.
const (
	fieldUnchanged = 0
	fieldChanged   = 1
	fieldDeleted   = 2
)

const (
	errFieldsTwice   failure = "ERR FIELDS keyword specified multiple times"
	errFieldsMissing failure = "ERR missing FIELDS argument"
)

func errUnknownArgument(word []byte) failure { return naming("ERR unknown argument: ", word) }

func (c *call) fieldDeadline(form timeForm, text []byte) (int64, error) {
	amount, err := parseInt(text)
	if err != nil {
		return 0, err
	}
	if amount < 0 {
		return 0, failure("ERR invalid expire time, must be >= 0")
	}
	deadlineMs, ok := form.deadline(amount, c.nowMs())
	if !ok || deadlineMs > maxFieldDeadlineMs {
		return 0, errExpireTime(c.cmd.name)
	}
	return deadlineMs, nil
}

// listedFields reads "key FIELDS count field...", for the commands that take nothing else.
func (c *call) listedFields() ([][]byte, error) {
	if !is(c.args[2], "fields") {
		return nil, failure("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	count, err := parseCount(c.args[3], math.MaxInt, failure("ERR Number of fields must be a positive integer"))
	if err == nil && count != len(c.args[4:]) {
		err = failure("ERR The `numfields` parameter must match the number of arguments")
	}
	return c.args[4:], err
}

// writeListedFields replies with an array, to which write adds one reply for each field.
func (c *call) writeListedFields(write func(key *keyspace.Writer, name []byte)) error {
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return err
	}
	names, err := c.listedFields()
	if err != nil {
		return err
	}
	c.array(len(names))
	for _, name := range names {
		write(&key, name)
	}
	return nil
}

// cutFields reads "FIELDS count ..." among other options, with argsPerField arguments for each field.
func cutFields(rest [][]byte, argsPerField int, badCount error) (fields [][]byte, taken int, err error) {
	count, err := parseCount(rest[1], math.MaxInt32, badCount)
	if err != nil {
		return nil, 0, err
	}
	if taken = 2 + count*argsPerField; taken > len(rest) {
		return nil, 0, failure("ERR wrong number of arguments")
	}
	return rest[2:taken], taken, nil
}

func hTTL(form timeForm) handler {
	return func(c *call) error {
		value, err := c.read(keyspace.Hash)
		if err != nil {
			return err
		}
		names, err := c.listedFields()
		c.array(len(names))
		for _, name := range names {
			field, found := value.Field(name)
			c.timeLeft(found, field.DeadlineMs, form, form.unitMs()-1)
		}
		return err
	}
}

func hPersist(c *call) error {
	return c.writeListedFields(func(key *keyspace.Writer, name []byte) {
		switch field, found := key.Field(name); {
		case !found:
			c.integer(noSuchName)
		case field.DeadlineMs == keyspace.Never:
			c.integer(noDeadline)
		default:
			key.PersistField(name)
			c.integer(fieldChanged)
		}
	})
}

func hExpire(form timeForm) handler {
	return func(c *call) error {
		key, err := c.open(keyspace.Hash)
		if err != nil {
			return err
		}
		deadlineMs, err := c.fieldDeadline(form, c.args[2])
		if err != nil {
			return err
		}
		names, condition, err := parseHExpireOptions(c.args[3:])
		if err != nil {
			return err
		}
		c.array(len(names))
		for _, name := range names {
			switch field, found := key.Field(name); {
			case !found:
				c.integer(noSuchName)
			case !condition.allows(field.DeadlineMs, deadlineMs):
				c.integer(fieldUnchanged)
			case key.ExpireFieldAt(name, deadlineMs):
				c.integer(fieldDeleted)
			default:
				c.integer(fieldChanged)
			}
		}
		return nil
	}
}

func parseHExpireOptions(rest [][]byte) (names [][]byte, condition deadlineCondition, err error) {
	for len(rest) > 0 && err == nil {
		taken := 1
		switch word := rest[0]; {
		case deadlineConditionOf(word) != 0:
			condition |= deadlineConditionOf(word)
		case !is(word, "fields"):
			err = errUnknownArgument(word)
		case names != nil:
			err = errFieldsTwice
		case len(rest) < 3:
			err = failure("ERR FIELDS requires at least numfields and one field argument")
		default:
			names, taken, err = cutFields(rest, 1, failure("ERR Parameter `numFields` should be greater than 0"))
		}
		rest = rest[taken:]
	}
	if err == nil && names == nil {
		err = errFieldsMissing
	} else if err == nil && bits.OnesCount8(uint8(condition)) > 1 {
		err = failure("ERR Multiple condition flags specified")
	}
	return names, condition, err
}
