package command

import (
	"math"

	"tally/fsm/internal/keyspace"
	"tally/fsm/internal/number"
)

const slowDoubleWork = 2000

// parseDouble pays for a text that may be slow to round.
func (c *call) parseDouble(text []byte, parse func([]byte) (float64, bool), malformed failure) (float64, error) {
	if number.SlowAsDouble(text) {
		if err := c.afford(slowDoubleWork); err != nil {
			return 0, err
		}
	}
	if n, ok := parse(text); ok {
		return n, nil
	}
	return 0, malformed
}

type addOptions struct {
	onlyNew, onlyOld, onlyHigher, onlyLower bool
	countChanged, increment                 bool
}

// parse reads ZADD's options, and gives the pairs of a score and a name that follow.
func (o *addOptions) parse(rest [][]byte) (pairs [][]byte, err error) {
	for len(rest) > 0 && o.take(rest[0]) {
		rest = rest[1:]
	}
	switch {
	case len(rest) == 0 || len(rest)%2 != 0:
		err = errSyntax
	case o.onlyNew && o.onlyOld:
		err = failure("ERR XX and NX options at the same time are not compatible")
	case o.onlyNew && (o.onlyHigher || o.onlyLower), o.onlyHigher && o.onlyLower:
		err = failure("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && len(rest) > 2:
		err = failure("ERR INCR option supports a single increment-element pair")
	}
	return rest, err
}

func (o *addOptions) take(word []byte) bool {
	switch {
	case is(word, "nx"):
		o.onlyNew = true
	case is(word, "xx"):
		o.onlyOld = true
	case is(word, "gt"):
		o.onlyHigher = true
	case is(word, "lt"):
		o.onlyLower = true
	case is(word, "ch"):
		o.countChanged = true
	case is(word, "incr"):
		o.increment = true
	default:
		return false
	}
	return true
}

// allows reports whether a member may get a score. A score that is no number passes GT and LT.
func (o *addOptions) allows(p keyspace.Place, score float64) bool {
	if !p.Found {
		return !o.onlyOld
	}
	heldBack := o.onlyNew || o.onlyHigher && score <= p.Score || o.onlyLower && score >= p.Score
	return !heldBack
}

// zAdd is ZINCRBY too, which Redis reads as ZADD INCR.
func zAdd(increment bool) handler {
	return func(c *call) error {
		o := addOptions{increment: increment}
		pairs, err := o.parse(c.args[2:])
		if err != nil {
			return err
		}
		scores := make([]float64, 0, 8)
		for at := 0; at < len(pairs); at += 2 {
			score, err := c.parseDouble(pairs[at], number.ParseDouble, errNotFloat)
			if err != nil {
				return err
			}
			scores = append(scores, score)
		}
		key, err := c.openFor(keyspace.SortedSet, len(scores))
		if err != nil {
			return err
		}
		if o.increment {
			return c.addToScore(&key, &o, pairs[1], scores[0])
		}
		counted := 0
		for i, score := range scores {
			if p := key.Find(pairs[2*i+1]); o.allows(p, score) && (!p.Found || p.Score != score) {
				if key.SetScore(p, score); !p.Found || o.countChanged {
					counted++
				}
			}
		}
		c.count(counted)
		return nil
	}
}

func (c *call) addToScore(key *keyspace.Writer, o *addOptions, name []byte, amount float64) error {
	p, score := key.Find(name), amount
	if p.Found {
		score += p.Score
	}
	switch {
	case !o.allows(p, score):
		c.null()
		return nil
	case math.IsNaN(score):
		return failure("ERR resulting score is not a number (NaN)")
	case !p.Found || p.Score != score:
		if key.Journaled() {
			key.Adding(c.scoreText(amount))
		}
		key.SetScore(p, score)
	}
	c.score(score)
	return nil
}
