package workload

import (
	"slices"

	"tally/test/internal/history"
)

const (
	// A log's head is its total. Its length varies around that at which a list changes its form.
	logScript = `local total = (redis.call('LINDEX', KEYS[1], 0) or 0) + ARGV[1]
for i = 1, 40 do redis.call('LPUSH', KEYS[1], total) end
redis.call('LTRIM', KEYS[1], 0, 64 + ARGV[1] % 200)
return total`

	// The estimate of these elements is exact for more than an object's writes, so each call adds one.
	visitorScript = `local target = KEYS[ARGV[1] % 2 + 1]
redis.call('PFADD', target, 'user:' .. redis.call('PFCOUNT', KEYS[1]) + 1)
redis.call('PFMERGE', KEYS[1], target)
return redis.call('PFCOUNT', KEYS[1])`
)

func listLength(key string) []string { return []string{"LLEN", key} }
func listHead(key string) []string   { return []string{"LINDEX", key, "0"} }
func estimate(key string) []string   { return []string{"PFCOUNT", key} }

func push(key string, amount int64) call {
	count, name := 1+amount%19, []string{"LPUSH", "RPUSH"}[amount%2]
	command := append([]string{name, key}, slices.Repeat([]string{decimal(amount)}, int(count))...)
	if amount%5 == 0 {
		command = slices.Concat([]string{"ATOMIC", decimal(int64(len(command)))}, command,
			[]string{"3", "RPOPLPUSH", key, key, "4", "LTRIM", key, "2", "3", "3", "EVAL", failingScript, "0"})
	}
	return add(history.Values{count}, command)
}

func appendToLog(key string, amount int64) call {
	return add(history.Values{amount}, []string{"EVAL", logScript, "1", key, decimal(amount)})
}

func addVisitor(key string, amount int64) call {
	return add(history.Values{1}, []string{"EVAL", visitorScript, "2", key, key + ":part", decimal(amount)})
}
