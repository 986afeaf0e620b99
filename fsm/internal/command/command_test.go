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

// withRow adds a command for the length of a test, and gives an executor that has begun an entry.
func withRow(t *testing.T, r row) *Executor {
	byName[r.name] = &Command{row: r}
	t.Cleanup(func() { delete(byName, r.name) })
	e := NewExecutor()
	e.Begin(Entry{Keyspace: keyspace.New(), Scripts: &ScriptCache{}, Level: 1})
	return e
}

func TestAPanicBecomesAnErrorReply(t *testing.T) {
	e := withRow(t, row{name: "boom", arity: 1, level: 1, run: func(c *call) error {
		c.array(3)
		panic("boom")
	}})
	for _, text := range []string{"BOOM", "EVAL return(redis.pcall('boom')) 0", "INCR n"} {
		e.Command(line(text))
	}
	want := strings.Repeat("-ERR internal error; the command may have been applied in part\r\n", 2) + ":1\r\n"
	if got := string(e.Replies()); got != want || e.Counters.Panics != 2 {
		t.Fatalf("replied %q and counted %d panics", got, e.Counters.Panics)
	}
}

func TestACommandIsUnknownBelowItsLevel(t *testing.T) {
	e := withRow(t, row{name: "later", arity: 1, level: 2, run: unwatch})
	e.Command(line("later"))
	e.entry.Level = 2
	e.Command(line("later"))
	if got := string(e.Replies()); got != "-ERR unknown command 'later'\r\n+OK\r\n" {
		t.Fatalf("replied %q", got)
	}
}

func TestKeysArePickedOut(t *testing.T) {
	for text, want := range map[string]string{
		"GET a": "a", "GET": "", "PING a": "", "MSET a 1 b 2": "a b", "COPY a b REPLACE": "a b", "MSETEX 2 a 1 b 2 NX": "a b",
		"EVAL s 2 a b c": "a b", "EVAL s 3 a": "", "ONCE e DEL a b": "a b", "ONCE e EX 5 INCR a": "a", "ONCE e EX": "",
	} {
		args := line(text)
		if got := string(bytes.Join(Lookup(args[0]).Keys(args), []byte(" "))); got != want {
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
	for _, cmd := range All() {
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
