package command

import (
	"math"
	"strconv"

	"tally/fsm/internal/keyspace"
	"tally/internal/reply"
)

func ping(c *call) error {
	switch len(c.args) {
	case 1:
		c.out = reply.Status(c.out, "PONG")
	case 2:
		c.bulk(c.args[1])
	default:
		return failure(wrongArity(c.cmd.name))
	}
	return nil
}

func echo(c *call) error {
	c.bulk(c.args[1])
	return nil
}

// unwatch runs only inside a transaction, whose watch has already ended.
func unwatch(c *call) error {
	c.ok()
	return nil
}

func clockTime(c *call) error {
	const microsPerMs = 1000
	c.array(2)
	c.out = reply.BulkString(c.out, strconv.FormatInt(c.nowMs()/msPerSecond, 10))
	c.out = reply.BulkString(c.out, strconv.FormatInt(c.nowMs()%msPerSecond*microsPerMs, 10))
	return nil
}

func selectDB(c *call) error {
	db, err := parseDB(c.args[1])
	if err == nil {
		c.DB = db
		c.ok()
	}
	return err
}

func parseDB(text []byte) (int, error) {
	n, err := parseInt(text)
	if n < math.MinInt32 || n > math.MaxInt32 {
		err = failure("ERR value is out of range, value must between -2147483648 and 2147483647")
	} else if n < 0 || n >= keyspace.Databases {
		err = failure("ERR DB index is out of range")
	}
	return int(n), err
}

func dbSize(c *call) error {
	live, err := c.countKeys()
	c.count(live)
	return err
}

func (c *call) countKeys() (int, error) {
	if err := c.afford(int64(c.db().Unsettled()) * storeWork); err != nil {
		return 0, err
	}
	return c.db().Len(), nil
}

func flushDB(c *call) error { return c.flush(c.DB, c.DB+1) }

func flushAll(c *call) error { return c.flush(0, keyspace.Databases) }

func (c *call) flush(fromDB, toDB int) error {
	if !isFlushMode(c.args[1:]) {
		return errSyntax
	}
	for number := fromDB; number < toDB; number++ {
		if len(c.space().Journals().In(number)) > 0 {
			return errFlushJournal
		}
	}
	if err := c.afford(int64((toDB - fromDB) * c.space().Watches())); err != nil {
		return err
	}
	for number := fromDB; number < toDB; number++ {
		c.space().DB(number).Flush()
	}
	c.ok()
	return nil
}

func isFlushMode(options [][]byte) bool {
	return len(options) == 0 || len(options) == 1 && (is(options[0], "sync") || is(options[0], "async"))
}
