package command

import (
	"math"
	"strconv"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

const errBoundsCrossed failure = "ERR LBOUND can't be greater than UBOUND"

// boundedIncrement is the options of INCREX. A slice is nil if its option is absent.
type boundedIncrement struct {
	hasAmount, isFloat bool
	amount             int64
	floatAmount        number.Float
	lower, upper       []byte
	saturate           bool
	expiry             expiry
	onlyIfNoDeadline   bool
	deadlineMs         int64
}

func incrEx(c *call) error {
	o := boundedIncrement{amount: 1}
	for rest := c.args[2:]; len(rest) > 0; {
		taken, err := o.parseOption(c, rest)
		if err != nil {
			return err
		}
		rest = rest[taken:]
	}
	if o.isFloat {
		return o.addFloat(c)
	}
	return o.addInt(c)
}

func (o *boundedIncrement) parseOption(c *call, rest [][]byte) (taken int, err error) {
	word, hasValue := rest[0], len(rest) > 1
	switch {
	case is(word, "byint") && hasValue && !o.hasAmount:
		o.hasAmount = true
		o.amount, err = parseIntOr(rest[1], failure("ERR Increment is not an integer or out of range"))
	case is(word, "byfloat") && hasValue && !o.hasAmount:
		o.hasAmount, o.isFloat = true, true
		o.floatAmount, err = c.parseFloat(rest[1], failure("ERR Increment is not a valid float"))
		if o.floatAmount.IsInf() {
			err = failure("ERR BYFLOAT increment cannot be Infinity")
		}
	case is(word, "lbound") && hasValue && o.lower == nil:
		o.lower = present(rest[1])
	case is(word, "ubound") && hasValue && o.upper == nil:
		o.upper = present(rest[1])
	case is(word, "saturate") && !o.saturate:
		o.saturate = true
		return 1, nil
	case is(word, "enx") && !o.onlyIfNoDeadline && o.expiry.form != persisting:
		o.onlyIfNoDeadline = true
		return 1, nil
	case is(word, "persist") && o.expiry.form == unspecified && !o.onlyIfNoDeadline:
		o.expiry.form = persisting
		return 1, nil
	case timeFormOf(word).isTime() && hasValue && o.expiry.form == unspecified:
		o.expiry = expiry{timeFormOf(word), rest[1]}
	default:
		err = errSyntax
	}
	return 2, err
}

// present keeps an empty argument apart from an absent one.
func present(arg []byte) []byte {
	if arg == nil {
		return []byte{}
	}
	return arg
}

// open checks the expiry, which Redis does after the bounds, and then looks the key up.
func (o *boundedIncrement) open(c *call) (key keyspace.Writer, err error) {
	if o.onlyIfNoDeadline && !o.expiry.form.isTime() {
		return key, failure("ERR ENX flag requires an expiration")
	}
	if o.deadlineMs, err = c.deadlineOf(o.expiry); err != nil {
		return key, err
	}
	return c.open(keyspace.String)
}

func (o *boundedIncrement) store(c *call, key *keyspace.Writer, text []byte) {
	if o.expiry.form == unspecified || o.onlyIfNoDeadline && key.DeadlineMs != keyspace.Never {
		key.SetText(text, key.DeadlineMs)
	} else {
		c.setText(key, text, o.expiry.form, o.deadlineMs)
	}
}

func (o *boundedIncrement) intBounds() (lower, upper int64, err error) {
	lower, upper = math.MinInt64, math.MaxInt64
	if o.lower != nil {
		lower, err = parseIntOr(o.lower, failure("ERR LBOUND is not an integer or out of range"))
	}
	if o.upper != nil && err == nil {
		upper, err = parseIntOr(o.upper, failure("ERR UBOUND is not an integer or out of range"))
	}
	if err == nil && lower > upper {
		err = errBoundsCrossed
	}
	return lower, upper, err
}

func (o *boundedIncrement) addInt(c *call) error {
	lower, upper, err := o.intBounds()
	if err != nil {
		return err
	}
	key, err := o.open(c)
	if err != nil {
		return err
	}
	old, err := parseInt(textOrZero(key.Text, key.Kind != keyspace.Missing))
	if err != nil {
		return err
	}
	sum, exact := addInts(old, o.amount)
	value := min(max(sum, lower), upper)
	if !exact && o.amount > 0 {
		value = upper
	} else if !exact {
		value = lower
	}
	switch applied := value - old; {
	case !o.saturate && (!exact || value != sum):
		value = old
	case (applied < 0) != (value < old):
		return failure("ERR applied increment would overflow")
	default:
		key.AddingInt(applied)
		o.store(c, &key, strconv.AppendInt(make([]byte, 0, maxIntegerBytes), value, 10))
	}
	c.array(2)
	c.integer(value)
	c.integer(value - old)
	return nil
}

func (o *boundedIncrement) floatBounds(c *call) (lower, upper number.Float, err error) {
	lower, upper = number.MaxFloat().Neg(), number.MaxFloat()
	if o.lower != nil {
		lower, err = c.parseFloat(o.lower, failure("ERR LBOUND is not a valid float"))
	}
	if o.upper != nil && err == nil {
		upper, err = c.parseFloat(o.upper, failure("ERR UBOUND is not a valid float"))
	}
	if err == nil && lower.Cmp(upper) > 0 {
		err = errBoundsCrossed
	}
	return lower, upper, err
}

func (o *boundedIncrement) addFloat(c *call) error {
	lower, upper, err := o.floatBounds(c)
	if err != nil {
		return err
	}
	key, err := o.open(c)
	if err != nil {
		return err
	}
	old, err := c.parseFloat(textOrZero(key.Text, key.Kind != keyspace.Missing), errNotFloat)
	if err != nil {
		return err
	}
	if old.IsInf() {
		return failure("ERR value cannot be Infinity")
	}
	sum := old.Add(o.floatAmount)
	value := sum
	if sum.Cmp(upper) > 0 {
		value = upper
	} else if sum.Cmp(lower) < 0 {
		value = lower
	}
	switch {
	case !o.saturate && (sum.IsInf() || value.Cmp(sum) != 0):
		value = old
	case !value.Sub(old).IsFinite():
		return failure("ERR applied increment would be Infinity")
	default:
		c.addingFloat(&key, value.Sub(old))
		o.store(c, &key, c.formatFloat(value))
	}
	c.array(2)
	c.out = c.Protocol.Double(c.out, c.formatFloat(value))
	c.out = c.Protocol.Double(c.out, c.formatFloat(value.Sub(old)))
	return nil
}
