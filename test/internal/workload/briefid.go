package workload

import "fmt"

// briefIDScript uses a ONCE ID that lasts a second, to set a key that lasts just as long. Then it increments a counter.
const briefIDScript = `local before = redis.call('GET', KEYS[2])
redis.call('ONCE', KEYS[2], 'EX', 1, 'AS', 'set', 'SET', KEYS[2], ARGV[1], 'PX', 1000)
if redis.call('GET', KEYS[2]) ~= (before or ARGV[1]) then
  return redis.error_reply('ERR an ID did not end at its deadline')
end
return redis.call('INCRBY', KEYS[1], ARGV[1])`

// incrementBesideBriefID keeps IDs expiring, being swept and being used again.
func incrementBesideBriefID(key string, amount int64) call {
	const ids = 61
	c := increment(key, amount)
	if amount%2 == 0 {
		c.commands = [][]string{{"EVAL", briefIDScript, "2", key, fmt.Sprint("brief-id/", amount%ids), decimal(amount)}}
	}
	return c
}
