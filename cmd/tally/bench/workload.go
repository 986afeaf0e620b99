package bench

import (
	"crypto/sha1"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gomodule/redigo/redis"
)

// A Workload names the command that clients repeat.
type Workload string

// The workloads.
const (
	Incr    Workload = "incr"
	HIncrBy Workload = "hincrby" // the counters are the fields of one hash
	Get     Workload = "get"
	Once    Workload = "once"    // ONCE around INCR, with a new ID each time
	Limiter Workload = "limiter" // a fixed window by EVALSHA
)

const (
	limiterScript = `local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
if count > tonumber(ARGV[2]) then return 0 end
return 1`
	// A window outlasts MaxDuration, so that the final check finds every count.
	limiterWindowSeconds = "86400"
	limiterAllowance     = "100"
	// No command deletes an ONCE ID, so they are short-lived.
	onceSeconds = "60"

	indexDigits  = 8
	maxUseDigits = 13 // of a uint64 in base 36
)

// A command is one client's command, rewritten in place for each use.
type command struct {
	name     string
	args     redis.Args
	counter  []byte // one of args
	counters int
	idStem   []byte // nil unless args[0] is an ONCE ID
	uses     uint64
}

func (s *Counters) newCommand() *command {
	c := &command{counter: []byte(s.name(0)), counters: s.Count}
	switch s.Workload {
	case Incr:
		c.name, c.args = "INCR", redis.Args{c.counter}
	case HIncrBy:
		c.name, c.args = "HINCRBY", redis.Args{s.hash(), c.counter, "1"}
	case Get:
		c.name, c.args = "GET", redis.Args{c.counter}
	case Once:
		c.idStem = slices.Grow([]byte(s.Prefix+strconv.FormatUint(s.senders.Add(1), 36)+":"), maxUseDigits)
		c.name, c.args = "ONCE", redis.Args{nil, "EX", onceSeconds, "INCR", c.counter}
	case Limiter:
		sha := sha1.Sum([]byte(limiterScript))
		c.name, c.args = "EVALSHA", redis.Args{hex.EncodeToString(sha[:]), "1", c.counter, limiterWindowSeconds, limiterAllowance}
	}
	return c
}

// next aims the command at a random counter. The arguments are valid until the next call.
func (c *command) next() redis.Args {
	putIndex(c.counter, rand.IntN(c.counters))
	if c.idStem != nil {
		c.uses++
		c.args[0] = strconv.AppendUint(c.idStem, c.uses, 36)
	}
	return c.args
}

// putIndex overwrites the digits that end a counter's name.
func putIndex(name []byte, index int) {
	for i := len(name) - 1; i >= len(name)-indexDigits; i-- {
		name[i] = '0' + byte(index%10)
		index /= 10
	}
}
