package pending

import (
	"testing"
	"testing/synctest"
	"time"
)

type conn struct{ closed bool }

func (c *conn) Close() error {
	c.closed = true
	return nil
}

func TestTheOldestGivesWayOnceItHasHadItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 64
		queue, conns, start := NewQueue(limit), make([]conn, 10*limit), time.Now()
		for i := range conns {
			queue.Add(&conns[i])
		}
		for i, c := range conns {
			if c.closed != (i < len(conns)-limit) {
				t.Fatalf("connection %d: closed is %v", i, c.closed)
			}
		}
		if took, want := time.Since(start), 9*limit*evictionInterval; took != want {
			t.Errorf("the flood took %v, want %v", took, want)
		}
	})
}

func TestRemovedAndMovedConnectionsAreSpared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var proven, busy, idle conn
		queue := NewQueue(2)
		queue.Add(&proven)
		queue.Add(&busy)
		queue.Remove(&proven)
		queue.Add(&idle)
		queue.Replace(&busy, &busy)
		queue.Add(new(conn))
		if proven.closed || busy.closed || !idle.closed {
			t.Errorf("closed: proven %v, busy %v, idle %v", proven.closed, busy.closed, idle.closed)
		}
		if queue.Remove(&idle) || queue.Replace(&idle, new(conn)) {
			t.Error("an evicted connection is still there")
		}
	})
}

func TestABacklogOfSilentConnectionsPassesQuicklyAndSparesOneThatSpoke(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var speaker conn
		queue, start := NewQueue(64), time.Now()
		queue.Add(&speaker)
		queue.Listening(&speaker)
		queue.Heard(&speaker)
		for range 4096 {
			silent := new(conn)
			queue.Add(silent)
			queue.Listening(silent)
		}
		if took := time.Since(start); speaker.closed || took > 900*time.Millisecond {
			t.Errorf("the backlog took %v; the speaker is closed: %v", took, speaker.closed)
		}
	})
}
