package workload

import "tally/test/internal/history"

const (
	// A pool's members are integers or names. It grows past the sizes at which a set changes its form. Which members
	// are popped shows in no reply, but replicas that disagreed on it would no longer be equal.
	poolScript = `local names = {}
for i = 1, ARGV[2] + 2 do names[i] = ARGV[1] % 8 == 0 and ARGV[1] .. ':' .. i or ARGV[1] * 100 + i end
redis.call('SADD', KEYS[1], unpack(names))
local popped = redis.call('SPOP', KEYS[1], 2)
assert(#popped == 2 and redis.call('SISMEMBER', KEYS[1], popped[1]) == 0)
assert(redis.call('SISMEMBER', KEYS[1], redis.call('SRANDMEMBER', KEYS[1])) == 1)
return redis.call('SCARD', KEYS[1])`

	// A board's highest score is its total. Earlier totals stay below it, until they are trimmed.
	boardScript = `local total = redis.call('ZINCRBY', KEYS[1], ARGV[1], 'total')
for i = 1, 30 do redis.call('ZADD', KEYS[1], total - i, total .. ':' .. i) end
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -64 - ARGV[1] % 200)
assert(redis.call('ZREVRANK', KEYS[1], 'total') == 0)
if ARGV[1] % 7 == 0 then redis.call('ZUNIONSTORE', KEYS[1], 2, KEYS[1], KEYS[1], 'AGGREGATE', 'MAX') end
return redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]`
)

func poolSize(key string) []string   { return []string{"SCARD", key} }
func boardTotal(key string) []string { return []string{"ZSCORE", key, "total"} }

func addToPool(key string, amount int64) call {
	count := 1 + amount%37
	command := []string{"EVAL", poolScript, "1", key, decimal(amount), decimal(count)}
	if amount%5 == 0 {
		command = append(append([]string{"ATOMIC", "6"}, command...), "3", "SPOP", key, "50", "3", "EVAL", failingScript, "0")
	}
	return add(history.Values{count}, command)
}

func addToBoard(key string, amount int64) call {
	command := []string{"ZINCRBY", key, decimal(amount), "total"}
	switch {
	case amount%5 == 0:
		command = append(append([]string{"ATOMIC", "4"}, command...), "3", "ZPOPMAX", key, "50", "3", "EVAL", failingScript, "0")
	case amount%2 == 0:
		command = []string{"EVAL", boardScript, "1", key, decimal(amount)}
	}
	return add(history.Values{amount}, command)
}
