package bench

import (
	"crypto/sha1"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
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

	indexDigits = 8
)

// A command is one client's command, rewritten in place for each use.
type command struct {
	args     [][]byte
	counter  []byte // one of args
	counters int
	idStem   []byte // nil unless args[1] is an ONCE ID
	uses     uint64
}

func (s *Counters) newCommand() *command {
	c := &command{counter: []byte(s.name(0)), counters: s.Count}
	switch s.Workload {
	case Incr:
		c.args = [][]byte{[]byte("INCR"), c.counter}
	case HIncrBy:
		c.args = [][]byte{[]byte("HINCRBY"), []byte(s.hash()), c.counter, []byte("1")}
	case Get:
		c.args = [][]byte{[]byte("GET"), c.counter}
	case Once:
		c.idStem = []byte(s.Prefix + strconv.FormatUint(s.senders.Add(1), 36) + ":")
		c.args = [][]byte{[]byte("ONCE"), nil, []byte("EX"), []byte(onceSeconds), []byte("INCR"), c.counter}
	case Limiter:
		sha := sha1.Sum([]byte(limiterScript))
		c.args = [][]byte{[]byte("EVALSHA"), hex.AppendEncode(nil, sha[:]), []byte("1"), c.counter,
			[]byte(limiterWindowSeconds), []byte(limiterAllowance)}
	}
	return c
}

// next aims the command at a random counter. The result is valid until the next call.
func (c *command) next() [][]byte {
	putIndex(c.counter, rand.IntN(c.counters))
	if c.idStem != nil {
		c.uses++
		c.args[1] = strconv.AppendUint(append(c.args[1][:0], c.idStem...), c.uses, 36)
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
