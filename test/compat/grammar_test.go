package compat

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// rules are the forms of the commands that both Redis 7.0 and Tally have. A word in a form is
// another rule, a kind of value or itself; a trailing ? leaves it out half the time.
//
// Left out because the versions differ: SET with a deadline in the past, which 7.0 stores until it is
// next touched, and fractions that a script passes on, which 7.0 prints with 17 digits. Also left out
// are offsets between Tally's limit on a value, 16 MiB, and that of Redis, 512 MiB.
var rules = map[string][]string{
	"data": {"counting", "counting", "writing", "reading", "bits", "hashing", "hashing", "expiring", "naming"},
	"counting": {
		"INCR key", "DECR key", "INCRBY key integer", "DECRBY key integer", "INCRBYFLOAT key float",
	},
	"writing": {
		"SET key value", "SET key integer", "SET key value setOption setOption? setOption?", "SETNX key value",
		"SETEX key seconds value", "PSETEX key millis value", "GETSET key value", "GETDEL key",
		"GETEX key getOption? getOption?", "MSET pair pair?", "MSETNX pair pair?", "APPEND key value",
		"SETRANGE key offset value",
	},
	"reading":   {"GET key", "MGET key key? key?", "STRLEN key", "GETRANGE key index index"},
	"pair":      {"key value"},
	"lifetime":  {"EX seconds", "PX millis", "EXAT unixSeconds", "PXAT unixMillis"},
	"setOption": {"NX", "XX", "GET", "KEEPTTL", "lifetime", "lifetime"},
	"getOption": {"lifetime", "lifetime", "PERSIST", "EXAT past", "PXAT past"},
	"bits": {
		"SETBIT key bitOffset bit", "GETBIT key bitOffset", "BITCOUNT key", "BITCOUNT key index index unit?",
		"BITFIELD key bitOperation? bitOperation? bitOperation?", "BITFIELD key overflow bitOperation bitOperation",
		"BITFIELD_RO key bitOperation",
	},
	"bitOperation": {"GET width slot", "SET width slot integer", "INCRBY width slot integer", "overflow"},
	"overflow":     {"OVERFLOW WRAP", "OVERFLOW SAT", "OVERFLOW FAIL", "OVERFLOW sat", "OVERFLOW x"},
	"hashing": {
		"HINCRBY hash field integer", "HINCRBYFLOAT hash field float", "HSET hash entry entry? entry?",
		"HMSET hash entry", "HSETNX hash entry", "HGET hash field", "HMGET hash field field?", "HDEL hash field field?",
		"HGETALL hash", "HKEYS hash", "HVALS hash", "HLEN hash", "HEXISTS hash field", "HSTRLEN hash field",
		"HSCAN hash cursor match? COUNT count",
	},
	"entry": {"field value"},
	"match": {"MATCH pattern"},
	"expiring": {
		"EXPIRE any seconds condition? condition?", "PEXPIRE any millis condition?", "EXPIREAT any unixSeconds condition?",
		"PEXPIREAT any unixMillis condition? condition?", "EXPIREAT any past condition?", "PERSIST any",
		"TTL any", "PTTL any", "EXPIRETIME any", "PEXPIRETIME any",
	},
	"naming": {
		"DEL any any?", "UNLINK any", "EXISTS any any? any?", "TOUCH any any?", "TYPE any", "RENAME any any",
		"RENAMENX any any", "COPY any any target? REPLACE?", "KEYS pattern", "SCAN cursor match? type? COUNT count",
		"DBSIZE", "RANDOMKEY",
	},
	"any":    {"key", "hash"},
	"target": {"DB database"},
	"type":   {"TYPE string", "TYPE HASH", "TYPE list"},
	"other": {
		"SELECT database", "SELECT 0", "SELECT 0", "PING value?", "ECHO value", "FLUSHDB flushMode?", "NOSUCH key value?",
		"WATCH any any?", "WATCH any", "UNWATCH", "MULTI", "EXEC", "DISCARD",
	},
	"computing": {"EVAL program 0 value value", "EVAL program 0 integer float", "EVAL program keyCount value value"},
}

var values = map[string][]string{
	"key":   {"a", "a", "a", "b", "b", "b", "c:1", "", "\x00\r\n", "h"},
	"hash":  {"h", "h", "h", "h", "g", "g", "a"},
	"field": {"f", "f", "g", "7", "", "\xfe\r\n"},
	"integer": {
		"0", "1", "1", "-1", "2", "7", "-100", "127", "128", "255", "256", "2147483648", "-4294967296", "9007199254740993",
		"4611686018427387904", "9223372036854775806", "9223372036854775807", "-9223372036854775807", "-9223372036854775808",
		"9223372036854775808", "+1", "01", "-0", " 1", "", "1.0",
	},
	"float": {
		"0.1", "0.1", "-0.3", "1.5", "10.43", "1000", "-0.0", ".5", "5.", "+2E2", "0x1.8p1", "1e-17", "4e-18", "1e19",
		"18446744073709551615", "1e4932", "-1e4932", "1e4933", "1e-4951", "inf", "-Infinity", "nan", "1e", "1 ", "",
	},
	"text":        {"", "x", "hello world", "\x00", "\xff\x80\x01", "a\r\nb", "%d", `{"a":[1,2.5,"x",null]}`, "[]"},
	"offset":      {"0", "0", "1", "3", "20", "-1", "536870913", "9223372036854775807", "x"},
	"index":       {"0", "0", "1", "2", "9", "100", "-1", "-1", "-2", "-9", "-100", "9223372036854775807", "-9223372036854775808", "x"},
	"bitOffset":   {"0", "1", "7", "8", "63", "100", "-1", "4294967296", "#1", "x"},
	"slot":        {"0", "0", "0", "1", "7", "8", "61", "100", "#0", "#1", "#1", "#3", "-1", "#-1", "4294967296"},
	"width":       {"u1", "u2", "u4", "u8", "u8", "u32", "u63", "i1", "i5", "i8", "i8", "i32", "i63", "i64", "i64", "u64", "i0", "I8"},
	"bit":         {"0", "1", "1", "1", "2", "-1", "x"},
	"unit":        {"BIT", "BIT", "BYTE", "bit", "x"},
	"condition":   {"NX", "XX", "GT", "LT", "gt", "x"},
	"unixSeconds": {"4102444800", "4102444800", "4102444801", "9223372036854775", "9223372036854776", "0", "-1", "x"},
	"unixMillis":  {"4102444800000", "4102444800499", "4102444800500", "4102444801000", "9223372036854775000", "0", "-1"},
	"past":        {"1", "1000000000"},
	"badLifetime": {"0", "-1", "-9223372036854775808", "9223372036854775807", "1.5", "x", ""},
	"pattern":     {"*", "*", "?", "[a-f]*", "[^a]", "*:*", `\a`, "", "[", "**"},
	"cursor":      {"0", "0", "0", "0", "0", "x"},
	"count":       {"1000", "1000", "1000", "1000", "0", "-1", "x"},
	"database":    {"0", "0", "1", "1", "15", "16", "-1", "x"},
	"flushMode":   {"SYNC", "async", "x"},
	"keyCount":    {"1", "2", "3", "-1", "x"},
	"program":     programs,
}

// wrappers are scripts that run the command in their ARGV.
var wrappers = []string{
	"return redis.call(unpack(ARGV))",
	"return redis.pcall(unpack(ARGV))",
	"redis.setresp(3) return redis.pcall(unpack(ARGV))",
}

// programs put edge values through Lua's libraries. Lua's own error texts are not compared.
var programs = func() (sources []string) {
	for _, expression := range []string{
		"a, b, #KEYS, #ARGV", "tostring(tonumber(a)), tostring(tonumber(b))", "tostring(tonumber(a, 16))",
		"tostring(x + y), tostring(x * y), tostring(x - y)", "tostring(x % 7), tostring(x / 3), x < y, x == y",
		"tostring(a + 0), x .. ''", "tostring(math.floor(y)), tostring(math.ceil(y)), tostring(math.max(x, y))",
		"tostring(math.fmod(x, 10)), tostring(math.abs(y))", "x % 1000, y % 1000",
		"string.format('%.2f|%g|%10.3e', y, x, y)", "string.format('%05d|%x', x % 1e6, x % 256)", "string.format('%q', a)",
		"a:sub(2, -2), a:upper(), a:reverse(), a:len(), a:byte(1, 3)", "a:match('^(-?)(%d+)$')", "a:find(b, 1, true)",
		"a:gsub('%d', '<%0>')", "table.concat({a, x, b}, ',')", "a < b, a <= b",
		"bit.band(x % 2^40, 255), bit.tohex(x % 2^40), bit.lshift(x % 2^40, 3)",
		"cjson.encode({a, x})", "cjson.encode(cjson.decode(a))", "redis.sha1hex(a)",
		"{ok = a}", "{err = 'LIMITED ' .. x}", "true, false, nil, 1", "{double = math.floor(x % 16) / 4}", "{map = {[a] = b}}, {set = {[a] = true}}",
	} {
		sources = append(sources, "local a, b = ARGV[1], ARGV[2] "+
			"local function finite(text) local n = tonumber(text) return n and n - n == 0 and n or 3 end "+
			"local x, y = finite(a), finite(b) "+
			"local ok, result = pcall(function() return {"+expression+"} end) return ok and result")
	}
	return sources
}()

// command is one line of a random conversation.
type command struct {
	args   []string
	client int  // which of the connections sends it
	flush  bool // ends a pipeline
}

const clients = 2

type generator struct{ *rand.Rand }

func (g generator) pick(choices []string) string { return choices[g.IntN(len(choices))] }

// conversation draws about length commands, in pipelines that take turns between the clients.
func (g generator) conversation(length int) (commands []command) {
	for len(commands) < length {
		client := g.IntN(clients)
		for _, args := range g.pipeline() {
			commands = append(commands, command{args: args, client: client})
		}
		commands[len(commands)-1].flush = true
	}
	return commands
}

func (g generator) pipeline() (lines [][]string) {
	for range 1 + g.IntN(20) {
		if g.IntN(12) > 0 {
			lines = append(lines, g.line())
			continue
		}
		if g.IntN(2) == 0 {
			lines = append(lines, g.expand("WATCH any any?"), g.line())
		}
		lines = append(lines, []string{"MULTI"})
		for range g.IntN(5) {
			lines = append(lines, g.line())
		}
		lines = append(lines, []string{"EXEC"})
	}
	return lines
}

func (g generator) line() []string {
	switch g.IntN(20) {
	case 0:
		return g.expand("other")
	case 1:
		return g.expand("computing")
	case 2, 3:
		return append([]string{g.pick([]string{"EVAL", "EVAL", "EVAL", "EVAL_RO"}), g.pick(wrappers), "0"}, g.dataCommand()...)
	}
	return g.dataCommand()
}

// dataCommand is now and then misspelt, in ways that cannot turn a value into a short lifetime.
func (g generator) dataCommand() []string {
	args := g.expand("data")
	switch g.IntN(40) {
	case 0:
		if !strings.HasSuffix(args[0], "SCAN") && args[0] != "SPOP" { // without its count, what either gives is open
			return args[:1+g.IntN(len(args))]
		}
	case 1:
		if !strings.HasSuffix(args[0], "RANK") { // 7.0 has no WITHSCORE, so it would not even queue this
			return append(args, "extra")
		}
	case 2:
		args[0] = strings.ToLower(args[0])
	}
	return args
}

func (g generator) expand(form string) (args []string) {
	for _, word := range strings.Fields(form) {
		word, optional := strings.CutSuffix(word, "?")
		switch {
		case optional && g.IntN(2) == 0:
		case rules[word] != nil:
			args = append(args, g.expand(g.pick(rules[word]))...)
		default:
			args = append(args, g.value(word))
		}
	}
	return args
}

func (g generator) value(kind string) string {
	switch {
	case kind == "value":
		return g.value(g.pick([]string{"integer", "integer", "float", "text"}))
	case (kind == "seconds" || kind == "millis") && g.IntN(4) == 0:
		return g.value("badLifetime")
	case kind == "seconds" || kind == "millis":
		// Long and all different, so that neither expiry nor GT and LT depend on when a server ran it.
		return strconv.Itoa(1e8 + g.IntN(9e8))
	case kind == "integer" && g.IntN(5) == 0:
		return strconv.FormatInt(int64(g.Uint64())>>g.IntN(64), 10)
	case kind == "float" && g.IntN(3) == 0:
		return strconv.FormatFloat(g.NormFloat64()*1000, 'f', g.IntN(8), 64)
	case values[kind] != nil:
		return g.pick(values[kind])
	}
	return kind
}
