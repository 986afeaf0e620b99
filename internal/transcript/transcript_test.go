package transcript

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tally/internal/redistest"
)

const sample = `# A comment.
== expiry
> SET 'a b' "x\"y" PX 1
< +OK
~ 5
> EXISTS a\ b
< :0

== starts-empty
> INCR n
< :1

== starts-empty-again
> INCR n
< :1
`

var malformed = map[string]string{
	"> PING\n< +PONG":       "line 1: a case must first be named",
	"== a\n> PING":          "line 2: the command has no reply",
	"== a\n< +PONG":         `line 2: "< +PONG" is not a command`,
	"== a\n> ECHO 'x\n< :1": "line 2: a quote is not closed",
	"== a\n> \n< :1":        "line 2: the command is empty",
	"== a\n~ -1":            "line 2: strconv",
}

func TestSplitFollowsAShell(t *testing.T) {
	got, err := Split(`GET  '' #1 a'b c'"d" "\n\"\\'" '\"' \'`)
	if want := []string{"GET", "", "#1", "ab cd", `\n"\'`, `\"`, "'"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMalformedFilesNameTheLine(t *testing.T) {
	for text, want := range malformed {
		if _, err := Parse(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestOwnFilesRunAndADifferenceIsReported(t *testing.T) {
	addr, dir := redistest.Start(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "own.cases"), []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	RunFiles(t, dir+"/*.cases", func(t *testing.T) Session { return Connect(t, addr) })

	wrong := Case{Steps: []Step{{Line: 7, Args: []string{"GET", "n"}, Want: "nil"}}}
	err := wrong.Replay(Connect(t, addr))
	if want := "line 7: [\"GET\" \"n\"]\nwant nil\n got \"1\""; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for text := range malformed {
		f.Add(text)
	}
	names, _ := fs.Glob(recorded, "testdata/*")
	for _, name := range names {
		text, _ := recorded.ReadFile(name)
		if _, err := Parse(string(text)); err != nil {
			f.Errorf("%s: %v", name, err)
		}
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		cases, err := Parse(text)
		steps := 0
		for _, c := range cases {
			steps += len(c.Steps)
		}
		if want := strings.Count(text, "\n> ") + strings.Count(text, "\n~ "); err == nil && steps != want {
			t.Errorf("found %d steps of %d", steps, want)
		}
	})
}
