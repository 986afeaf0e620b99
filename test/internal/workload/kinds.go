package workload

import (
	"fmt"
	"strconv"

	"tally/test/internal/history"
)

const (
	shortWindowMs = 150
	longWindowMs  = 3_600_000 // outlasts every run, but not a jump of the clock

	windowScript = `local n = redis.call('INCRBY', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2], 'NX')
return n`
	transferScript = `return {redis.call('DECRBY', KEYS[1], ARGV[1]), redis.call('INCRBY', KEYS[2], ARGV[1])}`
)

// A call is the commands of one operation. The last one's reply is its result.
type call struct {
	input    history.Input
	commands [][]string
	once     bool       // resend it until it is answered
	repeat   [][]string // what to send in place of commands, once they have been answered
	watched  bool       // the commands depend on a read under WATCH, which comes first
}

// A kind is one workload: how its objects are read and written. Amounts are large and random,
// so that a value tells which writes it holds.
type kind struct {
	name    string
	expires bool
	timed   bool // reading it may need the log
	level2  bool // release 1 can neither read nor write it
	read    func(key string) []string
	write   func(key string, amount int64) call
	// writeAtLevel2 takes turns with write once the cluster has been seen at that feature level.
	writeAtLevel2 func(key string, amount int64) call
}

var kinds = []kind{
	{name: "counter", read: get, write: increment, writeAtLevel2: incrementBesideBriefID},
	{name: "hash", read: func(key string) []string { return []string{"HMGET", key, "a", "b"} }, write: incrementField},
	{name: "transfer", read: getAccounts, write: transfer, writeAtLevel2: transferAtomically},
	{name: "window", expires: true, timed: true, read: get, write: window(shortWindowMs)},
	{name: "long-window", timed: true, read: get, write: window(longWindowMs)},
	{name: "once", read: get, write: incrementOnce, writeAtLevel2: incrementOnceAs},
	{name: "seal", read: get, write: incrementOrSeal, writeAtLevel2: incrementOrSealPrefix},
	{name: "list", level2: true, read: listLength, write: push},
	{name: "log", level2: true, read: listHead, write: appendToLog},
	{name: "pool", level2: true, read: poolSize, write: addToPool},
	{name: "board", level2: true, read: boardTotal, write: addToBoard},
	{name: "visitors", level2: true, read: estimate, write: addVisitor},
}

func get(key string) []string         { return []string{"GET", key} }
func getAccounts(key string) []string { return []string{"MGET", key + ":a", key + ":b"} }
func decimal(n int64) string          { return strconv.FormatInt(n, 10) }

func add(delta history.Values, commands ...[]string) call {
	return call{input: history.Input{Action: history.Add, Delta: delta}, commands: commands}
}

func increment(key string, amount int64) call {
	return add(history.Values{amount}, []string{"INCRBY", key, decimal(amount)})
}

func incrementField(key string, amount int64) call {
	if amount%2 == 0 {
		return add(history.Values{amount, 0}, []string{"HINCRBY", key, "a", decimal(amount)})
	}
	return add(history.Values{0, amount}, []string{"HINCRBY", key, "b", decimal(amount)})
}

func transfer(key string, amount int64) call {
	delta, from, to := history.Values{-amount, amount}, key+":a", key+":b"
	switch {
	case amount%11 == 0: // seldom, as it holds up its pipeline for three round trips
		return call{input: history.Input{Action: history.Swap, Delta: delta}, watched: true}
	case amount%2 == 0:
		return add(delta, []string{"EVAL", transferScript, "2", from, to, decimal(amount)})
	}
	return add(delta, []string{"MULTI"}, []string{"DECRBY", from, decimal(amount)}, []string{"INCRBY", to, decimal(amount)}, []string{"EXEC"})
}

// swapCommands overwrite both accounts, which is right only if WATCH does its job.
func swapCommands(in history.Input) [][]string {
	return [][]string{
		{"MULTI"},
		{"SET", in.Object + ":a", decimal(in.Expected[0] + in.Delta[0])},
		{"SET", in.Object + ":b", decimal(in.Expected[1] + in.Delta[1])},
		{"EXEC"},
	}
}

func window(lengthMs int64) func(string, int64) call {
	return func(key string, amount int64) call {
		return add(history.Values{amount}, []string{"EVAL", windowScript, "1", key, decimal(amount), decimal(lengthMs)})
	}
}

func incrementOnce(key string, amount int64) call {
	c := add(history.Values{amount}, []string{"ONCE", fmt.Sprint(key, "/", amount), "INCRBY", key, decimal(amount)})
	c.once = true
	return c
}

func incrementOrSeal(key string, amount int64) call {
	if amount%40 == 0 {
		return call{input: history.Input{Action: history.Seal}, commands: [][]string{{"SEAL", key}}}
	}
	return increment(key, amount)
}
