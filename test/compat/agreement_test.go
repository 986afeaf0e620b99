package compat

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"tally/internal/client"
	"tally/internal/reply"
)

const (
	// clockSlackSeconds is how much later one server may have run a command than the other.
	clockSlackSeconds = 60
	// Deadlines from here on were given as such, and must be equal. Earlier ones came from a clock.
	year2100Seconds = 4102444800
)

// agree reports whether Tally's reply to a command is as good as that of Redis 7.0.
func agree(args []string, redis, tally client.Value) bool {
	if len(args) > 3 && slices.Contains(wrappers, args[1]) {
		if strings.EqualFold(args[3], "HGETALL") && strings.Contains(args[1], "setresp") {
			sortPairs(redis, tally) // the map has been through a Lua table, which has no order
		}
		if strings.Contains(args[1], "setresp") && redis.Kind == reply.KindSet {
			sortItems(redis, tally)
		}
		// Lua holds 2^63-1 as 2^63, which Redis wraps to -2^63 on the way out and Tally does not.
		return agree(args[3:], withoutWrap(redis), withoutWrap(tally))
	}
	redis, tally = settled(args, redis), settled(args, tally)
	if redis.Kind != tally.Kind {
		return knownDifference(args, redis, tally)
	}
	switch name := strings.ToUpper(args[0]); {
	case redis.Kind == reply.KindInt && redis.Int > 0 && tally.Int > 0:
		return max(redis.Int-tally.Int, tally.Int-redis.Int) <= slack(name, redis.Int)
	case name == "RANDOMKEY" && redis.Kind == reply.KindBulk:
		return true
	case name == "KEYS":
		sortItems(redis, tally)
	case name == "SCAN" && len(redis.Items) == 2 && len(tally.Items) == 2:
		sortItems(redis.Items[1], tally.Items[1])
	}
	return redis.String() == tally.String() || knownDifference(args, redis, tally)
}

// knownDifference lists where Tally, or the Redis 8.8 that it follows, departs from 7.0.
func knownDifference(args []string, redis, tally client.Value) bool {
	switch strings.ToUpper(args[0]) {
	case "EVAL":
		// The sign of a NaN depends on the CPU, so Tally prints them all alike.
		want := strings.ReplaceAll(redis.String(), `"nan"`, `"-nan"`)
		if len(args) > 1 && (strings.Contains(args[1], "x * y") || strings.Contains(args[1], "x / 3")) {
			// gopher-lua's arithmetic never gives a negative zero.
			want = strings.ReplaceAll(want, `"-0"`, `"0"`)
		}
		return want == tally.String()
	case "SETRANGE":
		// Each server names its own limit.
		const tooLong = "ERR string exceeds maximum allowed size"
		return strings.HasPrefix(redis.Text, tooLong) && strings.HasPrefix(tally.Text, tooLong)
	case "BITCOUNT":
		// 7.0 looks at the key before the arguments.
		keyFirst := redis.String() == ":0" || strings.HasPrefix(redis.Text, "WRONGTYPE")
		badRange := len(args) > 2 && (len(args) == 3 || slices.Contains(args, "x") || slices.Contains(args, "extra"))
		return keyFirst && badRange && strings.HasPrefix(tally.String(), "-ERR")
	}
	return false
}

// knownAbort recognises, in a shrunk conversation, a change that Redis's WATCH misses and Tally's sees:
// a BITFIELD that creates or lengthens its key although OVERFLOW FAIL refuses every write.
func knownAbort(d *disagreement) bool {
	refusable := func(c command) bool { return slices.Contains(c.args, "FAIL") }
	return d.commands[len(d.commands)-1].args[0] == "EXEC" && d.tally.Kind == reply.KindNull &&
		d.redis.Kind == reply.KindArray && slices.ContainsFunc(d.commands, refusable)
}

func slack(name string, n int64) int64 {
	switch {
	case name == "TTL", name == "EXPIRETIME" && n < year2100Seconds:
		return clockSlackSeconds
	case name == "PTTL", name == "PEXPIRETIME" && n < year2100Seconds*1000:
		return clockSlackSeconds * 1000
	}
	return 0
}

func sortItems(lists ...client.Value) {
	for _, list := range lists {
		slices.SortFunc(list.Items, func(a, b client.Value) int { return cmp.Compare(a.Text, b.Text) })
	}
}

func sortPairs(maps ...client.Value) {
	for _, m := range maps {
		pairs := slices.SortedFunc(slices.Chunk(m.Items, 2), func(a, b []client.Value) int { return cmp.Compare(a[0].Text, b[0].Text) })
		copy(m.Items, slices.Concat(pairs...))
	}
}

func withoutWrap(v client.Value) client.Value {
	if v.Int == math.MinInt64 {
		v.Int = math.MaxInt64
	}
	for i, item := range v.Items {
		v.Items[i] = withoutWrap(item)
	}
	return v
}
