package compat

import (
	"maps"
	"strings"
)

// The keys of HyperLogLogs are read only past their header, where Redis's PFCOUNT leaves its estimate.
// Also left out is -2^63 as a count or a rank, which Redis 7.0 doesn't refuse.
func init() {
	rules["data"] = append(rules["data"], "listing", "listing", "estimating")
	rules["computing"] = append(rules["computing"], "EVAL fill 1 sketch tally")
	rules["any"] = append(rules["any"], "aList")
	maps.Copy(rules, map[string][]string{
		"listing": {
			"LPUSH aList elements", "RPUSH aList elements", "RPUSH aList elements", "LPUSHX aList elements", "RPUSHX aList element",
			"LLEN aList", "LINDEX aList index", "LRANGE aList index index", "LSET aList index element", "LTRIM aList index index",
			"LINSERT aList side element element", "LREM aList tally element", "LPOP aList tally?", "RPOP aList tally?",
			"LPOS aList element search? search? search?", "LMOVE aList aList end end", "RPOPLPUSH aList aList",
			"LMPOP 2 aList aList end popCount?", "LMPOP tally aList end",
		},
		"elements": {"element", "element element element", strings.Repeat("element ", 120)},
		"search":   {"RANK tally", "COUNT tally", "MAXLEN tally"},
		"popCount": {"COUNT tally"},
		"estimating": {
			"PFADD sketch value? value?", "PFCOUNT sketch", "PFCOUNT sketch sketch any?",
			"PFMERGE sketch sketch? sketch? any?", "GETRANGE sketch 16 -1",
		},
	})
	maps.Copy(values, map[string][]string{
		"aList":   {"l", "l", "l", "l", "m", "m", "a"},
		"element": {"0", "1", "1", "01", "-1", "64", "x", "x", "", "999999999999999999", "\x00\r\n", strings.Repeat("long", 20)},
		"tally":   {"0", "1", "1", "2", "3", "50", "-1", "-2", "-50", "9223372036854775807", "x"},
		"side":    {"BEFORE", "AFTER", "after", "x"},
		"end":     {"LEFT", "LEFT", "RIGHT", "RIGHT", "left", "x"},
		"fill":    {"for i = 1, math.min(tonumber(ARGV[1]) or 0, 50) * 40 do redis.call('PFADD', KEYS[1], i .. KEYS[1]) end"},
		"sketch":  {"u", "u", "v", "w"},
	})
}
