package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

func TestMaxClientsTurnsAwayOnlyTheExtraClient(t *testing.T) {
	t.Parallel()
	const limit = 5
	n := rig.StartNode(t, "--max-clients", strconv.Itoa(limit))
	var conns []*client.Conn
	for range limit {
		conns = append(conns, n.Dial())
		expect(t, conns[len(conns)-1], "+PONG", "PING")
	}
	if _, err := n.Dial().Receive(); err == nil || !strings.HasPrefix(err.Error(), "ERR max number of clients reached") {
		t.Errorf("one client too many got %v", err)
	}
	for i, conn := range conns {
		expect(t, conn, fmt.Sprint(":", i+1), "INCR", "hits")
	}
	conns[0].Close()
	if count := n.Counter("hits"); count != limit {
		t.Errorf("a client in the freed place reads %d", count)
	}
}

func TestMaxMemoryRefusesGrowthAndEvictsNothing(t *testing.T) {
	t.Parallel()
	const valueBytes = 10 << 10
	c := rig.Start(t, 3, "--max-memory", "1MiB")
	conn := c.Follower().Dial()
	value := strings.Repeat("v", valueBytes)
	var keys []string
	for {
		key := fmt.Sprint("key", len(keys))
		if _, err := conn.Do("SET", key, value, "EX", "3600"); rig.ErrorCode(err) == "OOM" {
			break
		} else if err != nil || len(keys)*valueBytes > mebibyte {
			t.Fatalf("after %d keys: %v", len(keys), err)
		}
		keys = append(keys, key)
	}
	if len(keys)*valueBytes < mebibyte*9/10 {
		t.Errorf("only %d keys fit", len(keys))
	}
	expectOnlyGrowthRefused(t, conn, "memory")
	expect(t, conn, fmt.Sprint(":", len(keys)), append([]string{"DEL"}, keys...)...)
	expect(t, conn, ":1", "INCR", "new")
	c.Leader().MustCLI("verify")
}

func TestMinFreeDiskRefusesGrowth(t *testing.T) {
	t.Parallel()
	n := rig.StartNode(t)
	n.Do("MSET", "kept", "1", "dropped", "2")
	n.Flags = []string{"--min-free-disk", "1EiB"}
	n.Restart()
	conn := n.Dial()
	expectOnlyGrowthRefused(t, conn, "disk")
	expect(t, conn, ":1", "DEL", "dropped")
	expectMentions(t, n.CLI("status").Stdout, "disk")

	n.Flags = nil
	n.Restart()
	expect(t, n.Dial(), `["1", nil, nil]`, "MGET", "kept", "dropped", "new")
	expect(t, n.Dial(), ":1", "INCR", "new")
}

func expectOnlyGrowthRefused(t *testing.T, conn *client.Conn, cause string) {
	t.Helper()
	for _, args := range [][]string{{"INCR", "new"}, {"HINCRBY", "new", "field", "1"}, {"ONCE", "id", "INCR", "new"}, {"EVAL", "return redis.call('INCR', 'new')", "0"}} {
		expectMentions(t, expect(t, conn, "-OOM", args...).Text, cause)
	}
	expect(t, conn, "nil", "GET", "new")
}
