package command

import (
	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

func sortedSetFamily() family {
	const (
		kind             = keyspace.SortedSet
		upward, downward = false, true
		countedRead      = readOnly | movableKeys
		countedGrowth    = growth | movableKeys
	)
	counted := countedKeys(1, 1)
	targetAndCounted := keySpec{find: func(rules *Rules, args [][]byte) [][]byte {
		return append([][]byte{args[1]}, countedKeys(2, 1).find(rules, args)...)
	}}
	return family{"sorted-set", []row{
		{"zadd", -4, fastGrowth, oneKey, 2, zAdd(false), "Adds members to a sorted set, or changes their scores."},
		{"zincrby", 4, fastGrowth, oneKey, 2, zAdd(true), "Adds to a member's score."},
		{"zcard", 2, fastRead, oneKey, 2, cardinality(kind), "Counts a sorted set's members."},
		{"zscore", 3, fastRead, oneKey, 2, findOne(kind), "Gives a member's score."},
		{"zmscore", -3, fastRead, oneKey, 2, findEach(kind), "Gives the scores of several members."},
		{"zrank", -3, fastRead, oneKey, 2, zRank(upward), "Gives a member's rank from the lowest score."},
		{"zrevrank", -3, fastRead, oneKey, 2, zRank(downward), "Gives a member's rank from the highest score."},
		{"zcount", 4, fastRead, oneKey, 2, zCount(byScore), "Counts the members in a range of scores."},
		{"zlexcount", 4, fastRead, oneKey, 2, zCount(byName), "Counts the members in a range of names."},
		{"zrange", -4, readOnly, oneKey, 2, zRange(byOption, upward), "Gives the members in a range of ranks, scores or names."},
		{"zrevrange", -4, readOnly, oneKey, 2, zRange(byRank, downward), "Gives the members in a range of ranks, highest first."},
		{"zrangebyscore", -4, readOnly, oneKey, 2, zRange(byScore, upward), "Gives the members in a range of scores."},
		{"zrevrangebyscore", -4, readOnly, oneKey, 2, zRange(byScore, downward), "Gives the members in a range of scores, highest first."},
		{"zrangebylex", -4, readOnly, oneKey, 2, zRange(byName, upward), "Gives the members in a range of names."},
		{"zrevrangebylex", -4, readOnly, oneKey, 2, zRange(byName, downward), "Gives the members in a range of names, last first."},
		{"zrangestore", -5, growth, twoKeys, 2, zRangeStore, "Stores a range of a sorted set."},
		{"zrandmember", -2, readOnly | timed, oneKey, 2, randomMembers(kind), "Gives random members of a sorted set."},
		{"zscan", -3, readOnly, oneKey, 2, scanMembers(kind), "Walks through a sorted set with a cursor."},
		{"zrem", -3, fastWrite, oneKey, 2, removeNamed(kind), "Removes members from a sorted set."},
		{"zremrangebyrank", 4, write, oneKey, 2, zRemRange(byRank), "Removes the members in a range of ranks."},
		{"zremrangebyscore", 4, write, oneKey, 2, zRemRange(byScore), "Removes the members in a range of scores."},
		{"zremrangebylex", 4, write, oneKey, 2, zRemRange(byName), "Removes the members in a range of names."},
		{"zpopmin", -2, fastWrite, oneKey, 2, zPop(upward), "Removes the members with the lowest scores and gives them."},
		{"zpopmax", -2, fastWrite, oneKey, 2, zPop(downward), "Removes the members with the highest scores and gives them."},
		{"zmpop", -4, write | movableKeys, counted, 2, zMPop, "Pops from the first of several sorted sets that exists."},
		{"zunion", -3, countedRead, counted, 2, combineSortedSets(union, toReply), "Gives the members of any of several sorted sets."},
		{"zinter", -3, countedRead, counted, 2, combineSortedSets(intersection, toReply), "Gives the members that several sorted sets share."},
		{"zdiff", -3, countedRead, counted, 2, combineSortedSets(difference, toReply), "Gives the members that only the first sorted set has."},
		{"zunionstore", -4, countedGrowth, targetAndCounted, 2, combineSortedSets(union, toKey), "Stores the union of sorted sets."},
		{"zinterstore", -4, countedGrowth, targetAndCounted, 2, combineSortedSets(intersection, toKey), "Stores the intersection of sorted sets."},
		{"zdiffstore", -4, countedGrowth, targetAndCounted, 2, combineSortedSets(difference, toKey), "Stores the difference of sorted sets."},
		{"zintercard", -3, countedRead, counted, 2, combineSortedSets(intersection, toCount), "Counts the members that several sorted sets share."},
	}}
}

func zRank(reverse bool) handler {
	return func(c *call) error {
		withScore := len(c.args) == 4
		switch {
		case len(c.args) > 4:
			return failure(wrongArity(c.cmd.name))
		case withScore && !is(c.args[3], "withscore"):
			return errSyntax
		}
		value, err := c.read(keyspace.SortedSet)
		p := value.Find(c.args[2])
		switch {
		case err != nil:
			return err
		case !p.Found && withScore:
			c.out = c.Protocol.NullArray(c.out)
			return nil
		case !p.Found:
			c.null()
			return nil
		case withScore:
			c.array(2)
		}
		c.charge(2 * findWork)
		rank := value.Rank(p.Member)
		if reverse {
			rank = value.Len() - 1 - rank
		}
		if c.count(rank); withScore {
			c.score(p.Score)
		}
		return nil
	}
}

// atEnd gives the ranks of up to count members, from the lowest score up or from the highest down.
func atEnd(value *keyspace.Value, count int64, highest bool) ranks {
	return ranks{to: value.Len(), reverse: highest}.limited(0, count)
}

func zPop(highest bool) handler {
	return func(c *call) (err error) {
		count, shape := int64(1), asFlatScored
		if len(c.args) > 3 {
			return errSyntax
		} else if len(c.args) == 3 {
			if count, err = parseAtLeast(c.args[2], 0, errNegativeCount); err != nil {
				return err
			}
			shape = asScored
		}
		key, err := c.open(keyspace.SortedSet)
		if err != nil {
			return err
		}
		r := atEnd(&key.Value, count, highest)
		c.beginListing(shape, r.count())
		return c.pop(&key, c.args[1], shape, r)
	}
}

// parseMultiPop reads "numkeys key... end [COUNT count]", where end is one of two words, and refuses sealed keys.
func (c *call) parseMultiPop(firstEnd, lastEnd string) (names [][]byte, fromLast bool, count int64, err error) {
	args := c.args
	keyCount, err := parseAtLeast(args[1], 1, errNoKeys)
	if err != nil {
		return nil, false, 0, err
	}
	if keyCount >= int64(len(args)-2) {
		return nil, false, 0, errSyntax
	}
	names, end, rest := args[2:2+keyCount], args[2+keyCount], args[3+keyCount:]
	if fromLast, count = is(end, lastEnd), 1; !fromLast && !is(end, firstEnd) {
		return nil, false, 0, errSyntax
	}
	if len(rest) >= 2 && is(rest[0], "count") {
		count, err = parseAtLeast(rest[1], 1, "ERR count should be greater than 0")
		rest = rest[2:]
	}
	if err == nil && len(rest) > 0 {
		err = errSyntax
	}
	if err == nil {
		err = c.checkUnsealed(names, 1)
	}
	return names, fromLast, count, err
}

func zMPop(c *call) error {
	names, highest, count, err := c.parseMultiPop("min", "max")
	if err != nil {
		return err
	}
	for _, name := range names {
		key, err := c.db().Open(name)
		switch {
		case err != nil:
			return err
		case key.Kind == keyspace.Missing:
			continue
		case key.Kind != keyspace.SortedSet:
			return errWrongType
		}
		r := atEnd(&key.Value, count, highest)
		c.array(2)
		c.bulk(name)
		c.beginListing(asPairs, r.count())
		return c.pop(&key, name, asPairs, r)
	}
	c.out = c.Protocol.NullArray(c.out)
	return nil
}

func combineSortedSets(op setOperation, to destination) handler {
	return func(c *call) error {
		rest := c.args[1:]
		if to == toKey {
			rest = rest[1:]
		}
		count, err := parseInt(rest[0])
		switch {
		case err != nil:
			return err
		case count < 1:
			return failure("ERR at least 1 input key is needed for '" + c.cmd.name + "' command")
		case count >= int64(len(rest)):
			return errSyntax
		}
		k, err := c.beginCombination(keyspace.SortedSet, to, rest[1:1+count])
		if err != nil {
			return err
		}
		shape, err := k.parseOptions(rest[1+count:], op != difference && to != toCount)
		if err != nil {
			return err
		}
		return k.finish(op, shape)
	}
}

func (k *combination) parseOptions(rest [][]byte, aggregates bool) (shape listing, err error) {
	for len(rest) > 0 && err == nil {
		taken := 2
		switch word := rest[0]; {
		case is(word, "weights") && aggregates && len(rest) > len(k.operands):
			taken, err = 1+len(k.operands), k.parseWeights(rest[1:])
		case is(word, "aggregate") && aggregates && len(rest) > 1:
			k.aggregate, err = parseAggregate(rest[1])
		case is(word, "withscores") && k.to == toReply:
			taken, shape = 1, asScored
		case is(word, "limit") && k.to == toCount && len(rest) > 1:
			k.limit, err = parseAtLeast(rest[1], 0, errNegativeLimit)
		default:
			return shape, errSyntax
		}
		rest = rest[taken:]
	}
	return shape, err
}

func (k *combination) parseWeights(texts [][]byte) (err error) {
	for i := 0; i < len(k.operands) && err == nil; i++ {
		k.operands[i].weight, err = k.parseDouble(texts[i], number.ParseDouble, "ERR weight value is not a float")
	}
	return err
}

func parseAggregate(word []byte) (aggregate, error) {
	for a, name := range [...]string{bySum: "sum", byMin: "min", byMax: "max", byCount: "count"} {
		if is(word, name) {
			return aggregate(a), nil
		}
	}
	return bySum, errSyntax
}
