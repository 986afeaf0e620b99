package command

import (
	"slices"

	"tally/fsm/internal/keyspace"
)

func seal(c *call) error {
	var e expiry
	if options := c.args[2:]; len(options) == 2 && is(options[0], "ex") {
		e = expiry{inSeconds, options[1]}
	} else if len(options) > 0 {
		return errSyntax
	}
	deadlineMs, err := c.deadlineOf(e)
	if err != nil {
		return err
	}
	value := c.db().Get(c.args[1])
	if err := c.afford(int64(value.CountFields().Expiring) * storeWork); err != nil {
		return err
	}
	c.db().Seal(c.args[1], deadlineMs)
	switch value = c.db().Get(c.args[1]); value.Kind {
	case keyspace.Hash:
		return hGetAll(c)
	case keyspace.Set:
		c.listRanks(asSet, &value, allRanks(&value))
		return nil
	case keyspace.SortedSet:
		c.listRanks(asScored, &value, allRanks(&value))
		return nil
	case keyspace.List:
		c.wholeList(&value)
		return nil
	default:
		return get(c)
	}
}

func sealed(c *call) error {
	c.truth(c.db().Sealed(c.args[1]))
	return nil
}

func unseal(c *call) error {
	c.truth(c.db().Unseal(c.args[1]))
	return nil
}

func sealPrefix(c *call) error {
	if err := c.beginPrefixChange(); err != nil {
		return err
	}
	sealed, err := c.db().SealPrefix(c.args[1])
	c.truth(sealed)
	return err
}

func unsealPrefix(c *call) error {
	err := c.beginPrefixChange()
	if err == nil {
		c.truth(c.db().UnsealPrefix(c.args[1]))
	}
	return err
}

// beginPrefixChange pays for one, and names its cause for the journals.
func (c *call) beginPrefixChange() error {
	c.beginCommand()
	return c.afford(int64(c.db().PrefixChangeItems() / itemsPerWork))
}

func sealedPrefixes(c *call) error {
	if err := c.afford(int64(c.db().CountSealedPrefixes()) * visitWork); err != nil {
		return err
	}
	prefixes, err := readable(c, slices.Collect(c.db().SealedPrefixes()), func(prefix []byte) []byte { return prefix })
	if err != nil {
		return err
	}
	c.array(len(prefixes))
	for _, prefix := range prefixes {
		c.bulk(prefix)
	}
	return nil
}
