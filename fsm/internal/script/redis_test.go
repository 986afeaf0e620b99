package script

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/internal/redistest"
	"tally/internal/reply"
)

// corpus returns the scripts in testdata. Each is one line, with ¶ for its own line breaks.
func corpus(t testing.TB) (scripts []string) {
	files, _ := filepath.Glob("testdata/*.lua")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			scripts = append(scripts, strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "¶", "\n"))
		}
	}
	if len(scripts) == 0 {
		t.Fatal("no scripts in testdata")
	}
	return scripts
}

// reference is a live Redis. It runs each script itself, and is the Host when the script runs here.
type reference struct {
	t      *testing.T
	conns  [2]*client.Conn // by protocol
	runner *Runner
}

func newReference(t *testing.T) *reference {
	addr, ref := redistest.Start(t), &reference{t: t, runner: NewRunner()}
	for protocol := range ref.conns {
		conn, err := client.Dial(t.Context(), addr, client.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		ref.conns[protocol] = conn
	}
	ref.do(reply.RESP3, "HELLO", "3")
	return ref
}

func (ref *reference) do(p reply.Protocol, args ...string) client.Value {
	v, err := ref.conns[p].Do(args...)
	if err != nil && v.Kind != reply.KindError {
		ref.t.Fatalf("%q: %v", args, err)
	}
	return v
}

func (ref *reference) Call(out []byte, args [][]byte, p reply.Protocol) ([]byte, int64) {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = string(arg)
	}
	return appendValue(out, ref.do(p, words...), p), 1
}

func appendValue(out []byte, v client.Value, p reply.Protocol) []byte {
	switch v.Kind {
	case reply.KindNull:
		return p.Null(out)
	case reply.KindInt:
		return reply.Int(out, v.Int)
	case reply.KindBulk:
		return reply.BulkString(out, v.Text)
	case reply.KindArray:
		out = reply.Array(out, len(v.Items))
	case reply.KindMap:
		out = p.Map(out, len(v.Items)/2)
	default:
		return fmt.Appendf(out, "%c%s\r\n", v.Kind, v.Text)
	}
	for _, item := range v.Items {
		out = appendValue(out, item, p)
	}
	return out
}

func (ref *reference) compare(source string, p reply.Protocol) {
	ref.t.Helper()
	ref.do(p, "FLUSHALL")
	want := ref.do(p, "EVAL", source, "1", "key", "3", "two").String()
	ref.do(p, "FLUSHALL")
	in := usual()
	in.Host, in.Protocol = ref, p
	if got, _ := eval(ref.t, ref.runner, source, in); got != want {
		ref.t.Errorf("RESP%d: %s\n  got %s\nRedis %s", 2+p, source, got, want)
	}
}

func TestScriptsAgreeWithRedis(t *testing.T) {
	ref := newReference(t)
	for _, source := range corpus(t) {
		ref.compare(source, reply.RESP2)
		ref.compare(source, reply.RESP3)
	}
}

func seeded(t *testing.T) *rand.Rand {
	seed := rand.Uint64()
	if text := os.Getenv("TALLY_SEED"); text != "" {
		if _, err := fmt.Sscan(text, &seed); err != nil {
			t.Fatal(err)
		}
	}
	t.Logf("TALLY_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

func TestRandomScriptsAgreeWithRedis(t *testing.T) {
	ref, g := newReference(t), generator{Rand: seeded(t)}
	for i := 0; i < 400 && !t.Failed(); i++ {
		for _, source := range []string{g.program(), g.patternScript(), g.formatScript(), g.jsonScript()} {
			ref.compare(source, reply.RESP2)
		}
	}
}
