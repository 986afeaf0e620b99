package clients

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"

	redigo "github.com/gomodule/redigo/redis"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"tally/test/internal/rig"
)

// lostKey is the counter whose first reply the relay loses.
const lostKey = "lost-reply"

// TestResendsAfterALostReply holds the table in docs/clients.md: who counts twice, and what stops it.
func TestResendsAfterALostReply(t *testing.T) {
	type increment func(t *testing.T, addr string) error
	withGoRedis := func(maxRetries int, args ...any) increment {
		return func(t *testing.T, addr string) error {
			return goRedis(t, &redis.Options{Addr: addr, MaxRetries: maxRetries}).Do(t.Context(), args...).Err()
		}
	}
	withScript := func(s script, settings string) increment {
		return func(t *testing.T, addr string) error {
			if result := rig.Run(t, s(t, "increment", addr, lostKey, settings)); result.Code != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		}
	}
	node := rig.StartNode(t)
	for _, test := range []struct {
		name      string
		increment increment
		count     int64
		fails     bool
	}{
		{"go-redis", withGoRedis(0, "INCR", lostKey), 2, false},
		{"go-redis, MaxRetries -1", withGoRedis(-1, "INCR", lostKey), 1, true},
		{"go-redis, ONCE", withGoRedis(0, "ONCE", "event-1", "INCR", lostKey), 1, false},
		{"rueidis", incrementWithRueidis, 1, true},
		{"redigo", incrementWithRedigo, 1, true},
		{"redis-py 4", withScript(python, "defaults"), 1, true},
		{"redis-py, retries", withScript(python, "retrying"), 2, false},
		{"redis-py, no retries", withScript(python, "careful"), 1, true},
		{"redis-rb", withScript(ruby, "defaults"), 2, false},
		{"redis-rb, reconnect_attempts 0", withScript(ruby, "careful"), 1, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			expect(t, "+OK")(node.Try("FLUSHALL"))
			err := test.increment(t, lossyRelay(t, node.Addr()))
			if count := node.Counter(lostKey); count != test.count || (err != nil) != test.fails {
				t.Errorf("counted %d, want %d; the caller saw: %v", count, test.count, err)
			}
		})
	}
}

func incrementWithRueidis(t *testing.T, addr string) error {
	db := newRueidis(t, rueidis.ClientOption{InitAddress: []string{addr}})
	return db.Do(t.Context(), db.B().Incr().Key(lostKey).Build()).Error()
}

func incrementWithRedigo(t *testing.T, addr string) error {
	conn, err := redigo.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = conn.Do("INCR", lostKey)
	return err
}

// lossyRelay stands before a node. Once, it hangs up instead of passing on a reply about lostKey.
func lossyRelay(t *testing.T, target string) (addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var struck atomic.Bool
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(caller, target, &struck)
		}
	}()
	return listener.Addr().String()
}

func relay(caller net.Conn, target string, struck *atomic.Bool) {
	defer caller.Close()
	node, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var doomed atomic.Bool
	go func() {
		defer node.Close()
		var sent []byte
		pump(node, caller, func(chunk []byte) bool {
			if sent = append(sent, chunk...); bytes.Contains(sent, []byte(lostKey)) && !struck.Swap(true) {
				doomed.Store(true)
			}
			return true
		})
	}()
	pump(caller, node, func([]byte) bool { return !doomed.Load() })
}

// pump copies until either side fails or pass refuses a chunk.
func pump(to io.Writer, from io.Reader, pass func(chunk []byte) bool) {
	buffer := make([]byte, 4096)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
