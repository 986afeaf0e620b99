package command

import "strconv"

type family struct {
	group string
	rows  []row
}

var (
	noKeys   = keySpec{}
	oneKey   = keySpec{first: 1, last: 1, step: 1}
	twoKeys  = keySpec{first: 1, last: 2, step: 1}
	allKeys  = keySpec{first: 1, last: -1, step: 1}
	pairKeys = keySpec{first: 1, last: -1, step: 2}
)

// countedKeys is for keys that follow their count, which is the argument at countAt.
func countedKeys(countAt, step int) keySpec {
	return keySpec{find: func(_ *Rules, args [][]byte) [][]byte {
		count, err := strconv.Atoi(string(args[countAt]))
		rest := args[countAt+1:]
		if err != nil || count < 0 || count > len(rest)/step {
			return nil
		}
		return everyNth(rest[:count*step], step)
	}}
}

const (
	fastRead   = readOnly | fast
	fastWrite  = write | fast
	fastGrowth = write | grows | fast
	growth     = write | grows
	scripted   = noScript | stale | movableKeys
	anytime    = local | loading | stale
	session    = anytime | noScript
)

// table describes every command. A new command is a row with the newest level, and a handler. To change a command
// of a released level, leave its row and its handler alone, and put a row of the same name behind it.
func table() []family {
	return []family{
		{"string", []row{
			{"incr", 2, fastGrowth, oneKey, 1, incr, "Adds one to an integer."},
			{"decr", 2, fastGrowth, oneKey, 1, decr, "Takes one from an integer."},
			{"incrby", 3, fastGrowth, oneKey, 1, incrBy, "Adds to an integer."},
			{"decrby", 3, fastGrowth, oneKey, 1, decrBy, "Takes from an integer."},
			{"incrbyfloat", 3, fastGrowth, oneKey, 1, incrByFloat, "Adds to a floating-point number."},
			{"increx", -2, fastGrowth, oneKey, 1, incrEx, "Adds to a number within bounds, and can set its expiry."},
			{"get", 2, fastRead, oneKey, 1, get, "Gives a key's value."},
			{"mget", -2, fastRead, allKeys, 1, mGet, "Gives the values of several keys."},
			{"getex", -2, fastWrite, oneKey, 1, getEx, "Gives a key's value and changes its expiry."},
			{"getdel", 2, fastWrite, oneKey, 1, getDel, "Gives a key's value and deletes the key."},
			{"getset", 3, fastGrowth, oneKey, 1, getSet, "Sets a key and gives its old value."},
			{"set", -3, growth, oneKey, 1, set, "Sets a key, perhaps on a condition or with an expiry."},
			{"setnx", 3, fastGrowth, oneKey, 1, setNX, "Sets a key that does not exist."},
			{"setex", 4, growth, oneKey, 1, setEx(inSeconds), "Sets a key with an expiry in seconds."},
			{"psetex", 4, growth, oneKey, 1, setEx(inMs), "Sets a key with an expiry in milliseconds."},
			{"mset", -3, growth, pairKeys, 1, mSet, "Sets several keys."},
			{"msetnx", -3, growth, pairKeys, 1, mSetNX, "Sets several keys if none of them exists."},
			{"msetex", -4, growth | movableKeys, countedKeys(1, 2), 1, mSetEx, "Sets several keys with one condition and one expiry."},
			{"delex", -2, fastWrite, oneKey, 1, delEx, "Deletes a key, perhaps on a condition on its value."},
			{"append", 3, fastGrowth, oneKey, 1, appendText, "Adds bytes to the end of a value."},
			{"strlen", 2, fastRead, oneKey, 1, strLen, "Gives a value's length."},
			{"getrange", 4, readOnly, oneKey, 1, getRange, "Gives part of a value."},
			{"setrange", 4, growth, oneKey, 1, setRange, "Overwrites part of a value."},
		}},
		{"bitmap", []row{
			{"getbit", 3, fastRead, oneKey, 1, getBit, "Gives one bit of a value."},
			{"setbit", 4, growth, oneKey, 1, setBit, "Sets or clears one bit of a value."},
			{"bitcount", -2, readOnly, oneKey, 1, bitCount, "Counts the bits that are set."},
			{"bitfield", -2, growth, oneKey, 1, bitField, "Reads, sets and adds to integers of any width within a value."},
			{"bitfield_ro", -2, fastRead, oneKey, 1, bitFieldRO, "Reads integers of any width within a value."},
		}},
		{"hash", []row{
			{"hincrby", 4, fastGrowth, oneKey, 1, hIncrBy, "Adds to an integer in a field."},
			{"hincrbyfloat", 4, fastGrowth, oneKey, 1, hIncrByFloat, "Adds to a floating-point number in a field."},
			{"hget", 3, fastRead, oneKey, 1, hGet, "Gives a field's value."},
			{"hmget", -3, fastRead, oneKey, 1, hMGet, "Gives the values of several fields."},
			{"hgetall", 2, readOnly, oneKey, 1, hGetAll, "Gives all fields and their values."},
			{"hkeys", 2, readOnly, oneKey, 1, hKeys, "Gives all fields."},
			{"hvals", 2, readOnly, oneKey, 1, hVals, "Gives all values."},
			{"hlen", 2, fastRead, oneKey, 1, hLen, "Counts the fields."},
			{"hexists", 3, fastRead, oneKey, 1, hExists, "Says whether a field exists."},
			{"hstrlen", 3, fastRead, oneKey, 1, hStrLen, "Gives the length of a field's value."},
			{"hscan", -3, readOnly, oneKey, 1, hScan, "Walks through the fields with a cursor."},
			{"hset", -4, fastGrowth, oneKey, 1, hSet, "Sets fields and counts the new ones."},
			{"hmset", -4, fastGrowth, oneKey, 1, hMSet, "Sets fields."},
			{"hsetnx", 4, fastGrowth, oneKey, 1, hSetNX, "Sets a field that does not exist."},
			{"hsetex", -6, fastGrowth, oneKey, 1, hSetEx, "Sets fields with one condition and one expiry."},
			{"hgetex", -5, fastWrite, oneKey, 1, hGetEx, "Gives the values of fields and changes their expiry."},
			{"hgetdel", -5, fastWrite, oneKey, 1, hGetDel, "Gives the values of fields and deletes the fields."},
			{"hdel", -3, fastWrite, oneKey, 1, hDel, "Deletes fields."},
			{"hexpire", -6, fastWrite, oneKey, 1, hExpire(inSeconds), "Sets the time to live of fields, in seconds."},
			{"hpexpire", -6, fastWrite, oneKey, 1, hExpire(inMs), "Sets the time to live of fields, in milliseconds."},
			{"hexpireat", -6, fastWrite, oneKey, 1, hExpire(atSeconds), "Sets the deadline of fields, in Unix seconds."},
			{"hpexpireat", -6, fastWrite, oneKey, 1, hExpire(atMs), "Sets the deadline of fields, in Unix milliseconds."},
			{"httl", -5, fastRead | timed, oneKey, 1, hTTL(inSeconds), "Gives the time to live of fields, in seconds."},
			{"hpttl", -5, fastRead | timed, oneKey, 1, hTTL(inMs), "Gives the time to live of fields, in milliseconds."},
			{"hexpiretime", -5, fastRead | timed, oneKey, 1, hTTL(atSeconds), "Gives the deadline of fields, in Unix seconds."},
			{"hpexpiretime", -5, fastRead | timed, oneKey, 1, hTTL(atMs), "Gives the deadline of fields, in Unix milliseconds."},
			{"hpersist", -5, fastWrite, oneKey, 1, hPersist, "Removes the expiry of fields."},
		}},
		{"list", listRows()},
		{"hyperloglog", hyperLogLogRows()},
		setFamily(),
		sortedSetFamily(),
		{"generic", []row{
			{"del", -2, write, allKeys, 1, del, "Deletes keys."},
			{"unlink", -2, fastWrite, allKeys, 1, del, "Deletes keys."},
			{"exists", -2, fastRead, allKeys, 1, exists, "Counts the given keys that exist."},
			{"touch", -2, fastRead, allKeys, 1, exists, "Counts the given keys that exist."},
			{"type", 2, fastRead, oneKey, 1, typeOf, "Gives a key's type."},
			{"rename", 3, write, twoKeys, 1, rename, "Renames a key."},
			{"renamenx", 3, fastWrite, twoKeys, 1, renameNX, "Renames a key if the new name is free."},
			{"copy", -3, growth, twoKeys, 1, copyKey, "Copies a key, perhaps to another database."},
			{"scan", -2, readOnly, noKeys, 1, scan, "Walks through the keys with a cursor."},
			{"keys", 2, readOnly, noKeys, 1, keys, "Gives all keys that match a pattern."},
			{"randomkey", 1, readOnly | timed, noKeys, 1, randomKey, "Gives some key."},
			{"expire", -3, fastWrite, oneKey, 1, expire(inSeconds), "Sets a key's time to live, in seconds."},
			{"pexpire", -3, fastWrite, oneKey, 1, expire(inMs), "Sets a key's time to live, in milliseconds."},
			{"expireat", -3, fastWrite, oneKey, 1, expire(atSeconds), "Sets a key's deadline, in Unix seconds."},
			{"pexpireat", -3, fastWrite, oneKey, 1, expire(atMs), "Sets a key's deadline, in Unix milliseconds."},
			{"ttl", 2, fastRead | timed, oneKey, 1, ttl(inSeconds), "Gives a key's time to live, in seconds."},
			{"pttl", 2, fastRead | timed, oneKey, 1, ttl(inMs), "Gives a key's time to live, in milliseconds."},
			{"expiretime", 2, fastRead, oneKey, 1, ttl(atSeconds), "Gives a key's deadline, in Unix seconds."},
			{"pexpiretime", 2, fastRead, oneKey, 1, ttl(atMs), "Gives a key's deadline, in Unix milliseconds."},
			{"persist", 2, fastWrite, oneKey, 1, persist, "Removes a key's expiry."},
			{"wait", 3, local, noKeys, 1, nil, "Says how many replicas hold every acknowledged write."},
			{"waitaof", 4, local, noKeys, 1, nil, "Says how many nodes have every acknowledged write on disk."},
		}},
		{"billing", []row{
			{"once", -3, growth | movableKeys | noAtomic, keySpec{find: onceKeys}, 1, once, "Runs a write once for an ID, and repeats its reply."},
			{"receipt", 2, fastRead, noKeys, 2, receipt, "Gives what is remembered under a ONCE ID."},
			{"atomic", -3, write | movableKeys | noAtomic, keySpec{find: atomicKeys}, 2, atomic, "Runs commands all or nothing."},
			{"seal", -2, write, oneKey, 1, seal, "Closes a key to writes and gives its final content."},
			{"sealed", 2, fastRead, oneKey, 1, sealed, "Says whether a key is sealed."},
			{"unseal", 2, fastWrite | adminOnly, oneKey, 1, unseal, "Opens a sealed key to writes again."},
			{"sealprefix", 2, write | noAtomic, noKeys, 2, sealPrefix, "Closes all keys that start with a prefix to writes."},
			{"sealedprefixes", 1, readOnly, noKeys, 2, sealedPrefixes, "Lists the sealed prefixes."},
			{"unsealprefix", 2, write | adminOnly | noAtomic, noKeys, 2, unsealPrefix, "Opens a sealed prefix to writes again."},
		}},
		{"billing", journalRows()},
		{"stream", journalReadRows()},
		{"scripting", []row{
			{"eval", -3, scripted | mayWrite, countedKeys(2, 1), 1, eval, "Runs a Lua script."},
			{"evalsha", -3, scripted | mayWrite, countedKeys(2, 1), 1, evalSHA, "Runs a cached Lua script."},
			{"eval_ro", -3, scripted | readOnly | timed, countedKeys(2, 1), 1, eval, "Runs a Lua script that may only read."},
			{"evalsha_ro", -3, scripted | readOnly | timed, countedKeys(2, 1), 1, evalSHA, "Runs a cached Lua script that may only read."},
			{"script", -2, 0, noKeys, 1, nil, "Manages the script cache."},
			{"script|load", 3, noScript | stale | mayWrite | noAtomic, noKeys, 1, scriptLoad, "Caches a script and gives its SHA-1."},
			{"script|exists", -3, noScript | noAtomic, noKeys, 1, scriptExists, "Says which scripts are cached."},
			{"script|flush", -2, noScript | mayWrite | adminOnly | noAtomic, noKeys, 1, scriptFlush, "Empties the script cache."},
			{"script|kill", 2, noScript | noAtomic, noKeys, 1, scriptKill, "Says that no script is running."},
			{"script|help", 2, loading | stale | noAtomic, noKeys, 1, scriptHelp, "Lists the subcommands."},
		}},
		{"transactions", []row{
			{"multi", 1, session | fast, noKeys, 1, nil, "Starts a transaction."},
			{"exec", 1, session, noKeys, 1, nil, "Runs the queued commands as one step."},
			{"discard", 1, session | fast, noKeys, 1, nil, "Drops the queued commands."},
			{"watch", -2, session | fast, allKeys, 1, nil, "Makes the next EXEC abort if any of the keys changes."},
			{"unwatch", 1, session | fast | noAtomic, noKeys, 1, unwatch, "Forgets the watched keys."},
		}},
		{"connection", []row{
			{"ping", -1, local | fast, noKeys, 1, ping, "Replies PONG, or with its argument."},
			{"echo", 2, anytime | fast, noKeys, 1, echo, "Replies with its argument."},
			{"select", 2, anytime | fast, noKeys, 1, selectDB, "Chooses the connection's database."},
			{"auth", -2, session | fast | noAuth, noKeys, 1, nil, "Authenticates the connection."},
			{"hello", -1, session | fast | noAuth, noKeys, 1, nil, "Chooses the protocol version and describes the server."},
			{"reset", 1, session | fast | noAuth, noKeys, 1, nil, "Returns the connection to its first state."},
			{"quit", -1, session | fast | noAuth, noKeys, 1, nil, "Closes the connection."},
			{"client", -2, session, noKeys, 1, nil, "Names and lists connections."},
		}},
		{"server", []row{
			{"dbsize", 1, fastRead, noKeys, 1, dbSize, "Counts the database's keys."},
			{"flushdb", -1, write | adminOnly | noAtomic, noKeys, 1, flushDB, "Deletes the database's keys, seals and ONCE IDs."},
			{"flushall", -1, write | adminOnly | noAtomic, noKeys, 1, flushAll, "Deletes all keys, seals and ONCE IDs."},
			{"time", 1, anytime | fast, noKeys, 1, clockTime, "Gives the time."},
			{"info", -1, anytime, noKeys, 1, nil, "Describes the node and the cluster."},
			{"role", 1, session | fast, noKeys, 1, nil, "Says that the node takes writes."},
			{"command", -1, anytime, noKeys, 1, nil, "Describes commands."},
			{"config", -2, session, noKeys, 1, nil, "Gives the settings that Redis's tools ask for."},
			{"tally", -2, session, noKeys, 1, nil, "Serves the operator's command-line tool."},
		}},
		{"server", userRows()},
		{"sentinel", []row{
			{"sentinel", -2, session, noKeys, 1, nil, "Points a client to a node that can serve."},
			{"subscribe", -2, session, noKeys, 1, nil, "Listens for Sentinel's notices on channels."},
			{"psubscribe", -2, session, noKeys, 1, nil, "Listens for Sentinel's notices by pattern."},
			{"unsubscribe", -1, session, noKeys, 1, nil, "Stops listening on channels."},
			{"punsubscribe", -1, session, noKeys, 1, nil, "Stops listening by pattern."},
		}},
	}
}
