package bench

import (
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"math/rand/v2"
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
	Once    Workload = "once"    // ONCE around INCR, with a random UUID for each ID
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
	defaultOnceSeconds   = 60

	indexDigits = 8
)

// A command is one client's command, rewritten in place for each use.
type command struct {
	name     string
	args     redis.Args
	counter  []byte // one of args
	counters int
	id       []byte // the end of one of args, or nil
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
		const uuid = "00000000-0000-0000-0000-000000000000"
		id := []byte(uuid)
		if s.Server.AsUser() { // whose IDs are checked like keys
			id = []byte(s.Prefix + uuid)
		}
		c.id = id[len(id)-len(uuid):]
		c.name, c.args = "ONCE", redis.Args{id, "EX", strconv.Itoa(cmp.Or(s.OnceSeconds, defaultOnceSeconds)), "INCR", c.counter}
	case Limiter:
		sha := sha1.Sum([]byte(limiterScript))
		c.name, c.args = "EVALSHA", redis.Args{hex.EncodeToString(sha[:]), "1", c.counter, limiterWindowSeconds, limiterAllowance}
	}
	return c
}

// next aims the command at a random counter. The arguments are valid until the next call.
func (c *command) next() redis.Args {
	putIndex(c.counter, rand.IntN(c.counters))
	if c.id != nil {
		putRandomID(c.id)
	}
	return c.args
}

// putRandomID overwrites the digits of a UUID. IDs that rise would be cheaper to store than most real ones.
func putRandomID(id []byte) {
	bits := [2]uint64{rand.Uint64(), rand.Uint64()}
	for i, digits := 0, 0; i < len(id); i++ {
		if id[i] != '-' {
			id[i] = "0123456789abcdef"[bits[digits/16]>>(digits%16*4)&0xf]
			digits++
		}
	}
}

// putIndex overwrites the digits that end a counter's name.
func putIndex(name []byte, index int) {
	for i := len(name) - 1; i >= len(name)-indexDigits; i-- {
		name[i] = '0' + byte(index%10)
		index /= 10
	}
}
