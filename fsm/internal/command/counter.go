package command

import (
	"bytes"
	"math"
	"strconv"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

const maxIntegerBytes = 20

func incr(c *call) error { return c.add(1) }

func decr(c *call) error { return c.add(-1) }

func incrBy(c *call) error {
	amount, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	return c.add(amount)
}

func decrBy(c *call) error {
	amount, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if amount == math.MinInt64 {
		return failure("ERR decrement would overflow")
	}
	return c.add(-amount)
}

func (c *call) add(amount int64) error {
	key, err := c.open(keyspace.String)
	if err != nil {
		return err
	}
	old, err := parseInt(textOrZero(key.Text, key.Kind != keyspace.Missing))
	if err != nil {
		return err
	}
	sum, ok := addInts(old, amount)
	if !ok {
		return errOverflow
	}
	key.AddingInt(amount)
	key.SetText(strconv.AppendInt(make([]byte, 0, maxIntegerBytes), sum, 10), key.DeadlineMs)
	c.integer(sum)
	return nil
}

func incrByFloat(c *call) error {
	key, err := c.open(keyspace.String)
	if err != nil {
		return err
	}
	old, err := c.parseFloat(textOrZero(key.Text, key.Kind != keyspace.Missing), errNotFloat)
	if err != nil {
		return err
	}
	amount, err := c.parseFloat(c.args[2], errNotFloat)
	if err != nil {
		return err
	}
	sum := old.Add(amount)
	if !sum.IsFinite() {
		return errFloatResult
	}
	c.addingFloat(&key, amount)
	key.SetText(c.formatFloat(sum), key.DeadlineMs)
	c.bulk(key.Text)
	return nil
}

func hIncrBy(c *call) error {
	amount, err := parseInt(c.args[3])
	if err != nil {
		return err
	}
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return err
	}
	field, found := key.Field(c.args[2])
	old, ok := number.ParseInt(textOrZero(field.Text, found))
	if !ok {
		return failure("ERR hash value is not an integer")
	}
	sum, ok := addInts(old, amount)
	if !ok {
		return errOverflow
	}
	key.AddingInt(amount)
	key.SetField(c.args[2], strconv.AppendInt(make([]byte, 0, maxIntegerBytes), sum, 10), field.DeadlineMs)
	c.integer(sum)
	return nil
}

func hIncrByFloat(c *call) error {
	amount, err := c.parseFloat(c.args[3], errNotFloat)
	if err != nil {
		return err
	}
	if !amount.IsFinite() {
		return failure("ERR value is NaN or Infinity")
	}
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return err
	}
	field, found := key.Field(c.args[2])
	old, err := c.parseFloat(textOrZero(field.Text, found), failure("ERR hash value is not a float"))
	if err != nil {
		return err
	}
	sum := old.Add(amount)
	if !sum.IsFinite() {
		return errFloatResult
	}
	c.addingFloat(&key, amount)
	text := c.formatFloat(sum)
	key.SetField(c.args[2], text, field.DeadlineMs)
	c.bulk(text)
	return nil
}

func (c *call) addingFloat(key *keyspace.Writer, amount number.Float) {
	if key.Journaled() {
		key.Adding(c.formatFloat(amount))
	}
}

var zeroText = []byte("0")

func textOrZero(text []byte, found bool) []byte {
	if found {
		return text
	}
	return zeroText
}

func parseInt(text []byte) (int64, error) { return parseIntOr(text, errNotInteger) }

func parseIntOr(text []byte, malformed error) (int64, error) {
	if n, ok := number.ParseInt(text); ok {
		return n, nil
	}
	return 0, malformed
}

func addInts(a, b int64) (sum int64, ok bool) {
	sum = a + b
	return sum, (sum < a) == (b < 0)
}

// parseFloat pays for printing the result too. Many digits or a large exponent make both far dearer.
func (c *call) parseFloat(text []byte, malformed error) (number.Float, error) {
	const maxPlainBytes, maxPlainExponentBytes = 64, len("e99")
	c.charge(floatWork)
	if len(text) > maxPlainBytes || bytes.ContainsAny(text[:max(len(text)-maxPlainExponentBytes, 0)], "eEpP") {
		if err := c.afford(bigFloatWork); err != nil {
			return number.Float{}, err
		}
	}
	if f, ok := number.ParseFloat(text); ok {
		return f, nil
	}
	return number.Float{}, malformed
}

// formatFloat's result is valid until the scratch buffer is next used.
func (c *call) formatFloat(f number.Float) []byte {
	c.scratch = f.Append(c.scratch[:0])
	return c.scratch
}
