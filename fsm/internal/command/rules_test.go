package command

import (
	"slices"
	"strings"
	"testing"
)

// repliesAt runs a command in every way that there is, and gives the replies.
func repliesAt(rules *Rules, text string) (replies []string) {
	alone := func(text string) func(*Executor) { return func(e *Executor) { e.Command(line(text)) } }
	for _, run := range []func(*Executor){
		alone(text),
		alone("ONCE id " + text),
		alone("EVAL return(redis.pcall(unpack(ARGV))) 0 " + text),
		func(e *Executor) { e.Transaction(slices.Values([][][]byte{line(text)}), 1, true) },
	} {
		e := begun(rules)
		run(e)
		replies = append(replies, string(e.Replies()))
	}
	return replies
}

func TestBelowItsLevelARowLeavesNoTrace(t *testing.T) {
	levels := levelsWith(
		row{name: "later", arity: 2, flags: write, keys: oneKey, level: 2, run: unwatch},
		row{name: "laterread", arity: 2, flags: readOnly, keys: oneKey, level: 2, run: unwatch},
		row{name: "script|later", arity: 2, level: 2, run: unwatch},
		row{name: "incr", arity: -2, flags: write, keys: allKeys, level: 2, run: unwatch},
	)
	for _, text := range []string{"LATER k", "LATER", "LATERREAD k", "SCRIPT LATER", "SCRIPT HELP", "INCR k", "INCR k l"} {
		without := repliesAt(RulesAt(1), text)
		if got := repliesAt(levels[0], text); !slices.Equal(got, without) {
			t.Errorf("%s gave %q at level 1, and %q before there was such a row", text, got, without)
		}
		if got := repliesAt(levels[1], text); slices.Equal(got, without) {
			t.Errorf("%s gave %q at level 2 too", text, got)
		}
	}
	if got, want := repliesAt(levels[1], "LATER k"), []string{"+OK\r\n", "+OK\r\n", "+OK\r\n", "*1\r\n+OK\r\n"}; !slices.Equal(got, want) {
		t.Errorf("level 2 replied %q", got)
	}
	for i, rules := range levels {
		once := line("ONCE id LATER k")
		if keys := rules.Lookup(once[0]).Keys(once); len(keys) != i || rules.Timeless(line("LATERREAD k")) != (i == 1) {
			t.Errorf("level %d finds the keys %q, or is wrong about a read", rules.Level(), keys)
		}
	}
	if added := len(levels[1].Commands()) - len(Newest().Commands()); added != 2 {
		t.Errorf("two new names made %d commands", added)
	}
}

func TestEveryRowCanBeFound(t *testing.T) {
	if len(levels) != NewestLevel {
		t.Fatalf("%d levels are described", len(levels))
	}
	for _, family := range table() {
		for _, row := range family.rows {
			cmd, _ := RulesAt(row.level).Check(line(strings.ReplaceAll(row.name, "|", " ")))
			if cmd == nil || cmd.name != row.name || cmd.level != row.level {
				t.Errorf("%s is not found at level %d: its name is too long, or an older row stands behind it", row.name, row.level)
			}
		}
	}
}
