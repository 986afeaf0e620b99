// Package transcript replays conversations with a server and compares the replies. Those in its
// testdata were recorded from Redis 8.8.0 on x86-64.
//
// A .cases file has these lines:
//
//	== name       starts a case, on a new connection to an empty server
//	> INCR 'a b'  a command, quoted as for a shell
//	< :1          its reply, as client.Value renders it
//	~ 50          50 ms pass
//	# text        a comment
package transcript

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"tally/internal/client"
	"tally/internal/reply"
)

//go:embed testdata/*.cases
var recorded embed.FS

// Session is one connection to whatever is being tested.
type Session interface {
	Do(args ...string) client.Value
	Pass(d time.Duration)
}

// Run replays every recorded case as a subtest named file/case, on a session of its own and after
// a FLUSHALL.
func Run(t *testing.T, open func(t *testing.T) Session) {
	t.Helper()
	runMatching(t, recorded, "testdata/*.cases", open)
}

// RunFiles is Run for the caller's own files, such as "testdata/*.cases".
func RunFiles(t *testing.T, pattern string, open func(t *testing.T) Session) {
	t.Helper()
	runMatching(t, os.DirFS(path.Dir(pattern)), path.Base(pattern), open)
}

func runMatching(t *testing.T, files fs.FS, pattern string, open func(t *testing.T) Session) {
	t.Helper()
	names, err := fs.Glob(files, pattern)
	if len(names) == 0 {
		t.Fatalf("no file matches %s (error: %v)", pattern, err)
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(path.Base(name), ".cases"), func(t *testing.T) {
			text, err := fs.ReadFile(files, name)
			if err != nil {
				t.Fatal(err)
			}
			RunText(t, string(text), open)
		})
	}
}

// RunText is Run for the text of one file.
func RunText(t *testing.T, text string, open func(t *testing.T) Session) {
	t.Helper()
	cases, err := Parse(text)
	if len(cases) == 0 {
		t.Fatalf("found no case (error: %v)", err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			session := open(t)
			if got := session.Do("FLUSHALL").String(); got != "+OK" {
				t.Fatalf("FLUSHALL: %s", got)
			}
			if err := c.Replay(session); err != nil {
				t.Error(err)
			}
		})
	}
}

// Replay runs the steps up to the first reply that differs, which the error describes.
func (c Case) Replay(session Session) error {
	for _, step := range c.Steps {
		if step.Args == nil {
			session.Pass(step.Pause)
		} else if got := session.Do(step.Args...).String(); got != step.Want {
			return fmt.Errorf("line %d: %q\nwant %s\n got %s", step.Line, step.Args, step.Want, got)
		}
	}
	return nil
}

// Connect opens a session with a real server, on the real clock, until the test ends.
func Connect(t testing.TB, addr string) Session {
	t.Helper()
	conn, err := client.Dial(t.Context(), addr, client.Options{Timeout: 30 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return liveSession{t, conn}
}

type liveSession struct {
	t    testing.TB
	conn *client.Conn
}

func (s liveSession) Do(args ...string) client.Value {
	s.t.Helper()
	value, err := s.conn.Do(args...)
	if err != nil && value.Kind != reply.KindError {
		s.t.Fatalf("%.200q: %v", args, err)
	}
	return value
}

func (liveSession) Pass(d time.Duration) { time.Sleep(d) }
