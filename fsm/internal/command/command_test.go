package command

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"tally/fsm/internal/keyspace"
)

func line(text string) [][]byte { return bytes.Fields([]byte(text)) }

// levelsWith gives every level's rules for a table with further rows.
func levelsWith(rows ...row) []*Rules { return newLevels(append(table(), family{"test", rows})) }

func begun(rules *Rules) *Executor {
	e := NewExecutor()
	e.Begin(Entry{Keyspace: keyspace.New(), Scripts: &ScriptCache{}, Rules: rules})
	return e
}

func TestAPanicBecomesAnErrorReply(t *testing.T) {
	e := begun(levelsWith(row{name: "boom", arity: 1, level: 1, run: func(c *call) error {
		c.array(3)
		panic("boom")
	}})[0])
	for _, text := range []string{"BOOM", "EVAL return(redis.pcall('boom')) 0", "INCR n"} {
		e.Command(line(text))
	}
	want := strings.Repeat("-ERR internal error; the command may have been applied in part\r\n", 2) + ":1\r\n"
	if got := string(e.Replies()); got != want || e.Counters.Panics != 2 {
		t.Fatalf("replied %q and counted %d panics", got, e.Counters.Panics)
	}
}

func TestAPanicUndoesAnAtomic(t *testing.T) {
	e := begun(levelsWith(row{name: "boom", arity: 2, level: 1, run: func(c *call) error {
		_ = c.add(1)
		panic("boom")
	}})[1])
	for _, text := range []string{"ATOMIC 2 INCR n 2 BOOM m", "ATOMIC 2 INCR n 3 EVAL redis.pcall('boom','m') 0", "DBSIZE"} {
		e.Command(line(text))
	}
	if got, want := string(e.Replies()), strings.Repeat("-"+string(errAtomicPanic)+"\r\n", 2)+":0\r\n"; got != want {
		t.Fatalf("replied %q", got)
	}
}

func TestKeysArePickedOut(t *testing.T) {
	for text, want := range map[string]string{
		"GET a": "a", "GET": "", "PING a": "", "MSET a 1 b 2": "a b", "COPY a b REPLACE": "a b", "MSETEX 2 a 1 b 2 NX": "a b",
		"EVAL s 2 a b c": "a b", "EVAL s 3 a": "", "ONCE e DEL a b": "a b", "ONCE e EX 5 INCR a": "a", "ONCE e EX": "",
		"ONCE e AS t EX 5 ATOMIC 2 INCR a 3 DEL b c": "a b c", "ATOMIC 2 INCR a 5": "",
	} {
		args := line(text)
		if got := string(bytes.Join(Newest().Lookup(args[0]).Keys(args), []byte(" "))); got != want {
			t.Errorf("the keys of %s are %q, want %q", text, got, want)
		}
	}
}

func TestTheManualListsEveryCommandAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## What is there\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed, want []string
	for row := range strings.Lines(section) {
		if syntax, ok := strings.CutPrefix(row, "| `"); ok {
			listed = append(listed, strings.ToLower(syntax[:strings.IndexAny(syntax, " `")]))
		}
	}
	for _, cmd := range Newest().Commands() {
		want = append(want, cmd.name)
		for _, sub := range cmd.subcommands {
			if name := strings.ToUpper(strings.ReplaceAll(sub.name, "|", " ")); !strings.Contains(section, "`"+name) {
				t.Errorf("%s is not listed", name)
			}
		}
	}
	if listed = slices.Compact(listed); !slices.Equal(listed, want) {
		t.Errorf("the page lists\n%v\nand the table has\n%v", listed, want)
	}
}
