package importer

import (
	"strconv"

	"tally/cmd/tally/internal/redisconn"
	"tally/internal/reply"
)

// installSealed is a RENAME or RENAMENX that also seals, so that a key that is kept stays open, and one that is copied
// is never open. KEYS[2] is absent for a seal without a key. SEAL takes seconds, so its deadline is rounded up.
const installSealed = `
local key, from = KEYS[1], KEYS[2]
local replace, deadline_ms = ARGV[1] == 'true', tonumber(ARGV[2])
if redis.call('SEALED', key) == 1 then return {err = 'SEALED the key is sealed'} end
if not replace and redis.call('EXISTS', key) == 1 then return 0 end
local now = redis.call('TIME')
local seconds = math.ceil((deadline_ms - now[1] * 1000 - math.floor(now[2] / 1000)) / 1000)
if deadline_ms > 0 and seconds < 1 or from and redis.call('EXISTS', from) == 0 then return {err = 'ERR no such key'} end
if from then redis.call('RENAME', from, key) else redis.call('DEL', key) end
if deadline_ms > 0 then redis.call('SEAL', key, 'EX', string.format('%d', seconds)) else redis.call('SEAL', key) end
return 1`

// addSealedInstall is addInstall for an item that arrives sealed.
func (t *target) addSealedInstall(commands *pipeline, from string, it *item) int {
	keys := []string{"2", it.key, from}
	if it.kind == typeNone {
		keys = []string{"1", it.key}
	}
	command := append([]string{"EVAL", installSealed}, keys...)
	commands.add(append(command, strconv.FormatBool(t.options.Replace), strconv.FormatInt(it.deadlineMs, 10))...)
	commands.add("DEL", from)
	commands.add("SEALED", it.key)
	return commands.add("EXEC")
}

// asPlainInstall gives the results of that transaction as those of addInstall's. SEAL replies with the whole key, which
// may be more than a script can hold. The script then fails with its work done.
func asPlainInstall(results []redisconn.Value) []redisconn.Value {
	last := len(results) - 1
	if script := &results[last-2]; results[last].Int == 1 && redisconn.Code(firstError(*script)) == "ERR" {
		*script = redisconn.Value{Kind: reply.KindInt, Int: 1}
	}
	return results[:last]
}
