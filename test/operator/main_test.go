// Package operator tests the operator's subcommands and HTTP routes against real processes.
package operator

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// farMs is a deadline that no test outlives.
const farMs = "7258118400123"

// expect requires an exit status, and texts somewhere in the output.
func expect(t *testing.T, result rig.Result, code int, texts ...string) rig.Result {
	t.Helper()
	if result.Code != code {
		t.Fatalf("want exit status %d, got %v", code, result)
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			t.Fatalf("want %q in %v", text, result)
		}
	}
	return result
}

func decode[T any](t *testing.T, text string) (document T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return document
}

// pipe runs commands, which have to succeed, as one pipeline.
func pipe(t *testing.T, conn *client.Conn, commands ...[]string) []client.Value {
	t.Helper()
	for _, command := range commands {
		conn.Send(command...)
	}
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
	replies := make([]client.Value, len(commands))
	for i, command := range commands {
		var err error
		if replies[i], err = conn.Receive(); err != nil {
			t.Fatalf("%.60q: %v", command, err)
		}
	}
	return replies
}

// script is pipe for commands whose arguments have no spaces. It returns the replies as one line.
func script(t *testing.T, conn *client.Conn, lines ...string) string {
	t.Helper()
	var commands [][]string
	for _, line := range lines {
		commands = append(commands, strings.Split(line, " "))
	}
	var shown []string
	for _, value := range pipe(t, conn, commands...) {
		shown = append(shown, value.String())
	}
	return strings.Join(shown, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fill writes key:0, key:1 and so on: counters, of which a fifth have a deadline, and a tenth of hashes.
func fill(t *testing.T, conn *client.Conn, keys int) {
	t.Helper()
	var commands [][]string
	for i := range keys {
		key, value := "key:"+strconv.Itoa(i), strconv.Itoa(i*7919)
		switch {
		case i%10 == 1:
			commands = append(commands, []string{"HSET", key, "calls", value, "errors", "-1", "bytes", "0.5"})
		case i%5 == 0:
			commands = append(commands, []string{"SET", key, value, "PXAT", farMs})
		default:
			commands = append(commands, []string{"SET", key, value})
		}
		if len(commands) == 2000 || i == keys-1 {
			pipe(t, conn, commands...)
			commands = nil
		}
	}
}

// dump reads the strings and hashes of a Redis or a Tally with plain commands: each value and each key's deadline.
func dump(t *testing.T, conn *client.Conn) map[string]string {
	t.Helper()
	content := map[string]string{}
	for db := range 16 {
		script(t, conn, fmt.Sprint("SELECT ", db))
		for _, read := range [][2]string{{"string", "GET"}, {"hash", "HGETALL"}} {
			for cursor, more := "0", true; more; more = cursor != "0" {
				page := pipe(t, conn, []string{"SCAN", cursor, "COUNT", "2000", "TYPE", read[0]})[0]
				cursor = page.Items[0].Text
				var commands [][]string
				for _, key := range page.Items[1].Items {
					commands = append(commands, []string{read[1], key.Text}, []string{"PEXPIRETIME", key.Text})
				}
				replies := pipe(t, conn, commands...)
				for i, key := range page.Items[1].Items {
					name, value := fmt.Sprintf("%d %q", db, key.Text), replies[2*i]
					content[name] = value.Text + " until " + replies[2*i+1].String()
					for pair := value.Items; len(pair) > 0; pair = pair[2:] {
						content[name+" "+pair[0].Text] = pair[1].Text
					}
				}
			}
		}
	}
	script(t, conn, "SELECT 0")
	return content
}

func sameContent(t *testing.T, got, want map[string]string) {
	t.Helper()
	if len(want) == 0 {
		t.Fatal("there is nothing to compare")
	}
	if maps.Equal(got, want) {
		return
	}
	for name, value := range want {
		if got[name] != value {
			t.Fatalf("%.80s is %.80q, want %.80q", name, got[name], value)
		}
	}
	t.Fatalf("got %d entries, want %d", len(got), len(want))
}

// A churn sends a transaction again and again, until it is stopped.
type churn struct {
	acknowledged atomic.Int64
	stop         func()
}

func startChurn(t *testing.T, conn *client.Conn, commands ...[]string) *churn {
	t.Helper()
	c := &churn{}
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for !stopped.Load() {
			conn.Send("MULTI")
			for _, command := range commands {
				conn.Send(command...)
			}
			_, err := conn.Do("EXEC")
			for range len(commands) + 1 {
				if err == nil {
					_, err = conn.Receive()
				}
			}
			if err != nil {
				t.Errorf("a writer was disturbed: %v", err)
				return
			}
			c.acknowledged.Add(1)
		}
	})
	c.stop = func() { stopped.Store(true); running.Wait() }
	t.Cleanup(c.stop)
	rig.Eventually(t, "the first writes", func() error { return unless(c.acknowledged.Load() >= 5, "too few") })
	return c
}

// lockstep increments counters that lie all over the keyspace, so that they are equal only at one point in time.
func lockstep() (commands [][]string) {
	for i := range 20 {
		commands = append(commands, []string{"INCR", fmt.Sprint("step:", i)})
	}
	return commands
}

func unless(truth bool, format string, args ...any) error {
	if truth {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// join starts a further node that joins through seed.
func join(t *testing.T, name string, seed *rig.Node) *rig.Node {
	t.Helper()
	node := rig.NewNode(t, name)
	node.Seeds = []*rig.Node{seed}
	node.Start()
	node.WaitReady()
	return node
}
