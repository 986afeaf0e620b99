package command

import "tally/fsm/internal/keyspace"

// redisMaxValueBytes is the size past which Redis refuses a value too, in words of its own.
const redisMaxValueBytes = 512 << 20

func get(c *call) error {
	value, err := c.read(keyspace.String)
	c.text(value)
	return err
}

func mGet(c *call) error {
	c.array(len(c.args) - 1)
	for _, name := range c.args[1:] {
		c.text(c.db().Get(name))
	}
	return nil
}

func getDel(c *call) error {
	key, err := c.open(keyspace.String)
	if err == nil {
		c.text(key.Value)
		key.Delete()
	}
	return err
}

func getEx(c *call) error {
	var e expiry
	for rest := c.args[2:]; len(rest) > 0; {
		taken := e.take(rest, persisting)
		if taken == 0 {
			return errSyntax
		}
		rest = rest[taken:]
	}
	if e.form == unspecified {
		return get(c)
	}
	key, err := c.open(keyspace.String)
	if err != nil || key.Kind == keyspace.Missing {
		c.null()
		return err
	}
	deadlineMs, err := c.deadlineOf(e)
	if err != nil {
		return err
	}
	c.text(key.Value)
	if e.form == persisting {
		key.Persist()
	} else {
		key.ExpireAt(deadlineMs)
	}
	return nil
}

func strLen(c *call) error {
	value, err := c.read(keyspace.String)
	c.count(len(value.Text))
	return err
}

func getRange(c *call) error {
	first, last, err := parseRange(c.args[2], c.args[3])
	if err != nil {
		return err
	}
	value, err := c.read(keyspace.String)
	from, to := clampRange(first, last, int64(len(value.Text)))
	c.bulk(value.Text[from:to])
	return err
}

func parseRange(firstText, lastText []byte) (first, last int64, err error) {
	if first, err = parseInt(firstText); err == nil {
		last, err = parseInt(lastText)
	}
	return first, last, err
}

// clampRange turns inclusive indexes, which count from the end if negative, into [from, to) within length.
func clampRange(first, last, length int64) (from, to int64) {
	if last < 0 && first < 0 && first > last {
		return 0, 0
	}
	if first < 0 {
		first = max(first+length, 0)
	}
	if last < 0 {
		last = max(last+length, 0)
	}
	to = min(last, length-1) + 1
	return min(first, to), to
}

func appendText(c *call) error {
	key, err := c.open(keyspace.String)
	if err != nil {
		return err
	}
	return c.overwrite(&key, int64(len(key.Text)), c.args[2])
}

func setRange(c *call) error {
	offset, err := parseInt(c.args[2])
	if err != nil {
		return err
	}
	if offset < 0 {
		return failure("ERR offset is out of range")
	}
	key, err := c.open(keyspace.String)
	if err != nil || len(c.args[3]) == 0 {
		c.count(len(key.Text))
		return err
	}
	return c.overwrite(&key, offset, c.args[3])
}

// overwrite writes text into a string at an offset, and replies with the string's length.
func (c *call) overwrite(key *keyspace.Writer, offset int64, text []byte) error {
	if offset > redisMaxValueBytes-int64(len(text)) {
		return failure("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
	}
	if err := c.extend(key, offset+int64(len(text))); err != nil {
		return err
	}
	key.Overwrite(int(offset), text)
	c.count(len(key.Text))
	return nil
}

// extend pads a string or a missing key with zeros, if it is shorter than minBytes.
func (c *call) extend(key *keyspace.Writer, minBytes int64) error {
	growth := minBytes - int64(len(key.Text))
	if growth <= 0 {
		return nil
	}
	if minBytes > maxValueBytes {
		return errValueTooLarge
	}
	if err := c.afford(growth / storedBytesPerWork); err != nil {
		return err
	}
	key.Overwrite(int(minBytes), nil)
	return nil
}
