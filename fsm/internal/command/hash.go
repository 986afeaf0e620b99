package command

import "tally/fsm/internal/keyspace"

func hGet(c *call) error {
	value, err := c.read(keyspace.Hash)
	c.field(&value, c.args[2])
	return err
}

func hMGet(c *call) error {
	value, err := c.read(keyspace.Hash)
	c.fields(&value, c.args[2:])
	return err
}

func (c *call) field(value *keyspace.Value, name []byte) {
	field, found := value.Field(name)
	c.bulkOrNull(field.Text, found)
}

func (c *call) fields(value *keyspace.Value, names [][]byte) {
	c.array(len(names))
	for _, name := range names {
		c.field(value, name)
	}
}

func hExists(c *call) error {
	value, err := c.read(keyspace.Hash)
	_, found := value.Field(c.args[2])
	c.truth(found)
	return err
}

func hStrLen(c *call) error {
	value, err := c.read(keyspace.Hash)
	field, _ := value.Field(c.args[2])
	c.count(len(field.Text))
	return err
}

func hLen(c *call) error {
	value, err := c.read(keyspace.Hash)
	c.count(value.CountFields().Live)
	return err
}

func hGetAll(c *call) error { return c.listFields(true, true) }

func hKeys(c *call) error { return c.listFields(true, false) }

func hVals(c *call) error { return c.listFields(false, true) }

func (c *call) listFields(names, texts bool) error {
	value, err := c.read(keyspace.Hash)
	if err != nil || c.overflow {
		return err
	}
	counts := value.CountFields()
	if counts.Dead > 0 {
		if err := c.afford(int64(counts.Dead) * visitWork); err != nil {
			return err
		}
	}
	if names && texts {
		c.out = c.Protocol.Map(c.out, counts.Live)
	} else {
		c.array(counts.Live)
	}
	value.ScanFields(0, func(field keyspace.Field, live bool) bool {
		c.charge(2 * visitWork)
		if live && names {
			c.bulk(field.Name)
		}
		if live && texts {
			c.bulk(field.Text)
		}
		return !c.overflow
	})
	return nil
}

func hSet(c *call) error {
	added, err := c.setFields()
	c.count(added)
	return err
}

func hMSet(c *call) error {
	_, err := c.setFields()
	c.ok()
	return err
}

func (c *call) setFields() (added int, err error) {
	pairs := c.args[2:]
	if len(pairs)%2 != 0 {
		return 0, failure(wrongArity(c.cmd.name))
	}
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return 0, err
	}
	for at := 0; at < len(pairs); at += 2 {
		if key.SetField(pairs[at], pairs[at+1], keyspace.Never) {
			added++
		}
	}
	return added, nil
}

func hSetNX(c *call) error {
	key, err := c.open(keyspace.Hash)
	if err == nil {
		_, found := key.Field(c.args[2])
		c.truth(!found && key.SetField(c.args[2], c.args[3], keyspace.Never))
	}
	return err
}

func hDel(c *call) error {
	key, err := c.open(keyspace.Hash)
	if err != nil {
		return err
	}
	deleted := 0
	for _, name := range c.args[2:] {
		if key.DeleteField(name) {
			deleted++
		}
	}
	c.count(deleted)
	return nil
}

func hGetDel(c *call) error {
	return c.writeListedFields(func(key *keyspace.Writer, name []byte) {
		c.field(&key.Value, name)
		key.DeleteField(name)
	})
}
