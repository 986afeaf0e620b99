package submit

import (
	"bytes"
	"hash/maphash"
	"slices"

	"tally/fsm"
)

// A weight is the share of one log entry that a request is expected to take: of its budget of work, of
// its budget of reply bytes, or of its size. A request of weight 1 fills an entry by itself.
type weight = float32

// The weights that are assumed of a command until it has been seen to run.
const (
	guessNone         weight = 0    // the size of its arguments bounds its cost
	guessData         weight = 0.15 // its cost depends on a value that is usually small
	guessCachedScript weight = 0.18
	guessLoop         weight = 0.3 // it walks through a collection, or is a script with a loop
)

// A forecast is what a request's text says about its cost.
type forecast struct {
	guess weight // of its most doubtful command
	// traits are hashes of what it may have in common with earlier requests: the script or key of that
	// command, the whole text of all doubtful commands, and the connection.
	traits [3]uint64
}

func forecastOf(request *fsm.Request, seed maphash.Seed) (f forecast) {
	var subject, text uint64
	for step := range request.Steps() {
		for args := range step.Commands() {
			guess := guessOf(args)
			if guess == guessNone {
				continue
			}
			for i, arg := range args {
				text = maphash.Comparable(seed, [2]uint64{text, maphash.Bytes(seed, arg)})
				if i == 1 && guess > f.guess {
					subject = maphash.Bytes(seed, args[0]) ^ maphash.Bytes(seed, arg)
				}
			}
			f.guess = max(f.guess, guess)
		}
	}
	f.traits = [...]uint64{subject, text, maphash.Comparable(seed, request.ClientAddr)}
	return f
}

// guessOf takes a command that it doesn't list for one whose cost depends on the data.
func guessOf(args [][]byte) weight {
	cmd, errorText := fsm.Check(args)
	if errorText != "" {
		return guessNone
	}
	switch cmd.Name() {
	case "incr", "decr", "incrby", "decrby", "increx", "hincrby", "setnx", "setex", "psetex", "mset", "msetnx",
		"hset", "hmset", "hsetnx", "hdel", "hexists", "del", "unlink", "exists", "touch", "type", "strlen", "sealed",
		"expire", "pexpire", "expireat", "pexpireat", "persist", "ttl", "pttl", "expiretime", "pexpiretime",
		"ping", "echo", "select", "time", "sealprefix", "unsealprefix":
		return guessNone
	case "set":
		if !slices.ContainsFunc(args[3:], readsOldValue) {
			return guessNone
		}
	case "evalsha", "evalsha_ro":
		return guessCachedScript
	case "eval", "eval_ro":
		if hasLoop(args[1]) {
			return guessLoop
		}
	case "keys", "scan", "hscan", "hgetall", "hkeys", "hvals", "copy", "script|load", "sealedprefixes":
		return guessLoop
	}
	return guessData
}

func readsOldValue(option []byte) bool {
	return slices.ContainsFunc([]string{"get", "ifdeq", "ifdne"}, func(name string) bool { return bytes.EqualFold(option, []byte(name)) })
}

// hasLoop may err either way: it only decides where a script waits for its first run.
func hasLoop(source []byte) bool {
	return slices.ContainsFunc([]string{"while", "for ", "repeat", "function"}, func(word string) bool { return bytes.Contains(source, []byte(word)) })
}
