package command

import (
	"bytes"

	"tally/fsm/internal/keyspace"
)

func setFamily() family {
	const kind = keyspace.Set
	return family{"set", []row{
		{"sadd", -3, fastGrowth, oneKey, 2, sAdd, "Adds members to a set, and counts the new ones."},
		{"srem", -3, fastWrite, oneKey, 2, removeNamed(kind), "Removes members from a set."},
		{"smove", 4, fastWrite, twoKeys, 2, sMove, "Moves a member to another set."},
		{"spop", -2, fastWrite, oneKey, 2, sPop, "Removes random members and gives them."},
		{"scard", 2, fastRead, oneKey, 2, cardinality(kind), "Counts a set's members."},
		{"sismember", 3, fastRead, oneKey, 2, findOne(kind), "Says whether a set has a member."},
		{"smismember", -3, fastRead, oneKey, 2, findEach(kind), "Says which of several members a set has."},
		{"smembers", 2, readOnly, oneKey, 2, sMembers, "Gives all members of a set."},
		{"srandmember", -2, readOnly | timed, oneKey, 2, randomMembers(kind), "Gives random members of a set."},
		{"sscan", -3, readOnly, oneKey, 2, scanMembers(kind), "Walks through a set with a cursor."},
		{"sunion", -2, readOnly, allKeys, 2, combineSets(union, toReply), "Gives the members of any of several sets."},
		{"sinter", -2, readOnly, allKeys, 2, combineSets(intersection, toReply), "Gives the members that several sets share."},
		{"sdiff", -2, readOnly, allKeys, 2, combineSets(difference, toReply), "Gives the members that only the first set has."},
		{"sunionstore", -3, growth, allKeys, 2, combineSets(union, toKey), "Stores the union of sets."},
		{"sinterstore", -3, growth, allKeys, 2, combineSets(intersection, toKey), "Stores the intersection of sets."},
		{"sdiffstore", -3, growth, allKeys, 2, combineSets(difference, toKey), "Stores the difference of sets."},
		{"sintercard", -3, readOnly | movableKeys, countedKeys(1, 1), 2, sInterCard, "Counts the members that several sets share."},
	}}
}

func sAdd(c *call) error {
	key, err := c.openFor(keyspace.Set, len(c.args)-2)
	if err != nil {
		return err
	}
	added := 0
	for _, name := range c.args[2:] {
		if key.Add(name) {
			added++
		}
	}
	c.count(added)
	return nil
}

func sMembers(c *call) error {
	value, err := c.read(keyspace.Set)
	if err == nil {
		c.listRanks(asSet, &value, allRanks(&value))
	}
	return err
}

func sMove(c *call) error {
	if err := c.checkUnsealed(c.args[1:3], 1); err != nil {
		return err
	}
	targetName, name := c.args[2], c.args[3]
	targetKind := c.db().Get(targetName).Kind
	source, err := c.openFor(keyspace.Set, 2)
	switch {
	case err != nil:
		return err
	case source.Kind != keyspace.Missing && checkKind(targetKind, keyspace.Set) != nil:
		return errWrongType
	}
	found := source.Find(name).Found
	if c.truth(found); !found || bytes.Equal(c.args[1], targetName) {
		return nil
	}
	source.Remove(name)
	return c.writeEach(c.args[2:3], 1, func(target keyspace.Writer, _ int) { target.Add(name) })
}

func combineSets(op setOperation, to destination) handler {
	return func(c *call) error {
		names := c.args[1:]
		if to == toKey {
			names = names[1:]
		}
		k, err := c.beginCombination(keyspace.Set, to, names)
		if err != nil {
			return err
		}
		return k.finish(op, asSet)
	}
}

func sInterCard(c *call) error {
	count, err := parseAtLeast(c.args[1], 1, errNoKeys)
	if err != nil {
		return err
	}
	if count > int64(len(c.args)-2) {
		return failure("ERR Number of keys can't be greater than number of args")
	}
	var limit int64
	for rest := c.args[2+count:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !is(rest[0], "limit") {
			return errSyntax
		}
		if limit, err = parseAtLeast(rest[1], 0, errNegativeLimit); err != nil {
			return err
		}
	}
	k, err := c.beginCombination(keyspace.Set, toCount, c.args[2:2+count])
	if err != nil {
		return err
	}
	k.limit = limit
	return k.finish(intersection, asSet)
}
