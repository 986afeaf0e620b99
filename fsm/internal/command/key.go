package command

import (
	"bytes"

	"tally/fsm/internal/keyspace"
	"tally/internal/reply"
)

func del(c *call) error {
	deleted := 0
	err := c.writeEach(c.args[1:], 1, func(key keyspace.Writer, _ int) {
		if key.Delete() {
			deleted++
		}
	})
	c.count(deleted)
	return err
}

func exists(c *call) error {
	found := 0
	for _, name := range c.args[1:] {
		if c.db().Get(name).Kind != keyspace.Missing {
			found++
		}
	}
	c.count(found)
	return nil
}

func typeOf(c *call) error {
	c.out = reply.Status(c.out, c.db().Get(c.args[1]).Kind.String())
	return nil
}

func rename(c *call) error {
	_, err := c.rename(true)
	c.ok()
	return err
}

func renameNX(c *call) error {
	moved, err := c.rename(false)
	c.truth(moved)
	return err
}

func (c *call) rename(replace bool) (moved bool, err error) {
	source, err := c.db().Open(c.args[1])
	if err != nil {
		return false, err
	}
	textBytes := len(source.Text)
	target, err := c.db().Open(c.args[2])
	switch {
	case err != nil:
		return false, err
	case source.Kind == keyspace.Missing:
		return false, failure("ERR no such key")
	case bytes.Equal(c.args[1], c.args[2]), target.Kind != keyspace.Missing && !replace:
		return false, nil
	}
	if err := c.afford(int64(textBytes / copiedBytesPerWork)); err != nil {
		return false, err
	}
	target.MoveFrom(&source)
	return true, nil
}

func copyKey(c *call) error {
	targetDB, replace, err := parseCopyOptions(c.args[3:], c.DB)
	if err != nil {
		return err
	}
	if targetDB == c.DB && bytes.Equal(c.args[1], c.args[2]) {
		return failure("ERR source and destination objects are the same")
	}
	target, err := c.space().DB(targetDB).Open(c.args[2])
	source := c.db().Get(c.args[1])
	if err != nil || source.Kind == keyspace.Missing || target.Kind != keyspace.Missing && !replace {
		c.truth(false)
		return err
	}
	items, storedBytes := source.Size()
	if err := c.afford(int64(items)*visitWork + storedBytes/storedBytesPerWork); err != nil {
		return err
	}
	target.CopyFrom(c.db(), c.args[1])
	c.truth(true)
	return nil
}

func parseCopyOptions(rest [][]byte, db int) (targetDB int, replace bool, err error) {
	for len(rest) > 0 && err == nil {
		switch {
		case is(rest[0], "replace"):
			replace, rest = true, rest[1:]
		case is(rest[0], "db") && len(rest) > 1:
			db, err = parseDB(rest[1])
			rest = rest[2:]
		default:
			err = errSyntax
		}
	}
	return db, replace, err
}
