package command

import (
	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

// affordRemoval pays for RemoveRanks.
func (c *call) affordRemoval(key *keyspace.Writer, keyName []byte, r ranks) error {
	if r.count() == key.Len() {
		return nil
	}
	err := c.affordChanges(key.Kind, keyName, r.count())
	if err == nil {
		key.Walk(r.from, r.to, false, func(m keyspace.Member) bool {
			err = c.afford(nameWork(m.Name))
			return err == nil
		})
	}
	return err
}

// pop replies with the members of spans that don't overlap, and removes them. The spans must be in falling order.
// It refuses to remove what its reply might have no room for.
func (c *call) pop(key *keyspace.Writer, keyName []byte, shape listing, spans ...ranks) error {
	const headsBytes = 32
	eachWork, replyBytes := int64(visitWork), headsBytes
	if shape >= asScored {
		eachWork += scoreTextWork
	}
	if shape == asPairs {
		replyBytes += len(keyName)
	}
	for _, r := range spans {
		if err := c.affordRemoval(key, keyName, r); err != nil {
			return err
		}
		if err := c.afford(int64(r.count()) * eachWork); err != nil {
			return err
		}
		fits := key.Walk(r.from, r.to, false, func(m keyspace.Member) bool {
			replyBytes += listedBytes(shape, m)
			return replyBytes <= maxReplyBytes
		})
		if !fits {
			c.limitMet = errReplyTooLarge
			return errReplyTooLarge
		}
	}
	for _, r := range spans {
		key.Walk(r.from, r.to, r.reverse, func(m keyspace.Member) bool { return c.list(shape, m) })
		key.RemoveRanks(r.from, r.to)
	}
	return nil
}

// listedBytes is at least what list appends, in either protocol, and little more.
func listedBytes(shape listing, m keyspace.Member) int {
	var room [number.MaxDoubleBytes]byte
	size := bulkBytes(len(m.Name))
	if shape >= asScored {
		size += len("$24\r\n\r\n") + len(number.AppendDouble(room[:0], m.Score))
	}
	if shape == asPairs {
		size += len("*2\r\n")
	}
	return size
}
