package compat

import (
	"maps"
	"strconv"
	"strings"

	"tally/internal/client"
	"tally/internal/reply"
)

// Random picks take all members or none, and names are searched only where all scores are equal.
// Left out as newer than Redis 7.0: ZRANK's WITHSCORE, and AGGREGATE COUNT.
func init() {
	rules["data"] = append(rules["data"], "grouping", "grouping", "scoring", "scoring", "ranging", "ranging", "mixing", "spelling")
	rules["any"] = append(rules["any"], "aSet", "aSorted")
	rules["type"] = append(rules["type"], "TYPE set", "TYPE zset")
	maps.Copy(rules, map[string][]string{
		"grouping": {
			"SADD aSet members", "SADD aSet members", "SADD aSet members", "SREM aSet members", "SMOVE aSet aSet member", "SCARD aSet",
			"SISMEMBER aSet member", "SMISMEMBER aSet members", "SMEMBERS aSet", "SPOP aSet allOrNone", "SRANDMEMBER aSet allOrNone",
			"SSCAN aSet cursor match? COUNT count", "SUNION aSet aSet?", "SINTER aSet aSet? aSet?", "SDIFF aSet aSet? aSet?",
			"SUNIONSTORE aSet aSet aSet?", "SINTERSTORE aSet aSet aSet?", "SDIFFSTORE any aSet aSet?", "SINTERCARD 2 aSet aSet atMost?",
			"SINTERCARD tally aSet atMost?",
		},
		"members": {"member", "member member member", "integer integer", strings.Repeat("integer ", 700), "member " + numbered("m#", 127)},
		"atMost":  {"LIMIT tally"},
		"scoring": {
			"ZADD aSorted scored", "ZADD aSorted scored", "ZADD aSorted addOption addOption? scored", "ZADD aSorted addOption? INCR score member",
			"ZINCRBY aSorted score member", "ZREM aSorted members", "ZCARD aSorted", "ZSCORE aSorted member", "ZMSCORE aSorted member member?",
			"ZRANK aSorted member", "ZREVRANK aSorted member", "ZPOPMIN aSorted tally?", "ZPOPMAX aSorted tally?",
			"ZMPOP 2 aSorted aSorted extreme popCount?", "ZMPOP tally aSorted extreme", "ZRANDMEMBER aSorted allOrNone WITHSCORES?",
			"ZSCAN aSorted cursor match? COUNT count",
		},
		"scored": {"score member", "score member score member score member", numbered("goodScore m#", 127)},
		"ranging": {
			"ZRANGE aSorted index index REV? WITHSCORES?", "ZRANGE aSorted bound bound BYSCORE rangeOption? rangeOption? rangeOption?",
			"ZRANGE aSorted index index rangeOption rangeOption?", "ZREVRANGE aSorted index index rangeOption?",
			"ZRANGEBYSCORE aSorted bound bound rangeOption? rangeOption?", "ZREVRANGEBYSCORE aSorted bound bound rangeOption? rangeOption?",
			"ZRANGESTORE aSorted aSorted index index rangeOption?", "ZRANGESTORE any aSorted bound bound BYSCORE rangeOption?",
			"ZCOUNT aSorted bound bound", "ZREMRANGEBYSCORE aSorted bound bound", "ZREMRANGEBYRANK aSorted index index",
		},
		"rangeOption": {"REV", "WITHSCORES", "WITHSCORES", "LIMIT tally tally", "LIMIT tally tally"},
		"mixing": {
			"ZUNION operands mix? mix?", "ZINTER operands mix? mix?", "ZDIFF operands mix?", "ZUNIONSTORE aSorted operands mix? mix?",
			"ZINTERSTORE aSorted operands mix? mix?", "ZDIFFSTORE any operands mix?", "ZINTERCARD operands atMost?",
		},
		"operands": {"2 aSorted aSorted", "2 aSorted aSet", "2 aSet aSorted", "3 aSorted aSorted aSorted", "tally aSorted"},
		"mix":      {"WITHSCORES", "WITHSCORES", "WEIGHTS score score", "WEIGHTS score score score", "AGGREGATE aggregate"},
		"spelling": {
			"ZADD lexicon 0 member 0 member 0 member", "ZADD lexicon " + numbered("0 m#", 127), "ZLEXCOUNT lexicon nameBound nameBound",
			"ZRANGEBYLEX lexicon nameBound nameBound rangeOption?", "ZREVRANGEBYLEX lexicon nameBound nameBound rangeOption?",
			"ZRANGE lexicon nameBound nameBound BYLEX rangeOption? rangeOption?", "ZREMRANGEBYLEX lexicon nameBound nameBound",
		},
		"score": {"goodScore", "goodScore", "goodScore", "float", "integer"},
	})
	maps.Copy(values, map[string][]string{
		"aSet":      {"s", "s", "s", "s", "t", "t", "t", "a"},
		"aSorted":   {"y", "y", "y", "y", "z", "z", "z", "z", "s"},
		"lexicon":   {"words"},
		"member":    {"1", "1", "2", "01", "-40000", "5000000000", "m", "m1", "m50", "", "\x00\xff", strings.Repeat("long", 20)},
		"goodScore": {"0", "1", "1", "2", "-1", "0.1", "-2.5", "3e18", "1767225600123", "inf", "-inf"},
		"bound":     {"-inf", "-inf", "+inf", "+inf", "(-inf", "(inf", "0", "(0", "-0", "1", "(1", "2", "(0.1", "", "(", " 1", "1e999", "0x2", "nan", "[1"},
		"nameBound": {"-", "-", "+", "+", "[", "(", "[1", "(1", "[m1", "(m50", "[m50", "(n", "m", "", "+x"},
		"allOrNone": {"0", "100000", "100000", "x"},
		"addOption": {"NX", "XX", "GT", "LT", "CH", "ch"},
		"extreme":   {"MIN", "MIN", "MAX", "max", "x"},
		"aggregate": {"SUM", "MIN", "max", "x"},
	})
}

func numbered(form string, count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(form, "#", strconv.Itoa(i)) + " ")
	}
	return all.String()
}

// settled takes from a reply what Redis 7.0 leaves open or does otherwise: the order in a set, what is picked at random,
// and the digits of a score, of which it prints 17.
func settled(args []string, v client.Value) client.Value {
	name := strings.ToUpper(args[0])
	if strings.HasPrefix(name, "Z") {
		v = withPlainScores(v)
	}
	switch {
	case len(args) == 2 && (name == "SRANDMEMBER" || name == "ZRANDMEMBER") && v.Kind == reply.KindBulk:
		v.Text = "some member"
	case name == "SSCAN" && len(v.Items) == 2:
		sortItems(v.Items[1])
	case name == "ZSCAN" && len(v.Items) == 2:
		sortPairs(v.Items[1])
	case name == "SMEMBERS", name == "SPOP", name == "SRANDMEMBER", name == "SUNION", name == "SINTER", name == "SDIFF":
		sortItems(v)
	}
	return v
}

// withPlainScores also rewrites names that look like scores, but for those that differ only in a leading zero.
func withPlainScores(v client.Value) client.Value {
	if score, err := strconv.ParseFloat(v.Text, 64); err == nil && v.Text != "01" {
		if score == 0 {
			score = 0
		}
		v.Text = strconv.FormatFloat(score, 'g', -1, 64)
	}
	for i, item := range v.Items {
		v.Items[i] = withPlainScores(item)
	}
	return v
}
