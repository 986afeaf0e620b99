package e2e

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

var slow = flag.Bool("slow", false, "also run the tests that wait for a minute")

func TestWatchesOfADeadNodeAreFreed(t *testing.T) {
	if !*slow {
		t.Skip("waits for up to a minute: pass -slow")
	}
	t.Parallel()
	const keysPerConnection, keysInAll = 1 << 16, 1 << 18
	c := rig.Start(t, 3)
	leader := c.Leader()
	dead, live := c.Others(leader)[0], c.Others(leader)[1]
	kept := live.Dial()
	expect(t, kept, "+OK", "WATCH", "kept")
	for left := keysInAll - 1; left > 0; left -= keysPerConnection {
		watch := []string{"WATCH"}
		for i := range min(left, keysPerConnection) {
			watch = append(watch, fmt.Sprint(left-i))
		}
		expect(t, dead.Dial(), "+OK", watch...)
	}
	if _, err := live.Try("WATCH", "one more"); err == nil || !strings.Contains(err.Error(), "at most") {
		t.Fatalf("a WATCH past the limit got %v", err)
	}

	dead.Kill()
	rig.Within(t, time.Minute, "room to watch", func() error {
		_, err := live.Try("WATCH", "one more")
		return err
	})
	expect(t, kept, "+OK", "MULTI")
	expect(t, kept, "+QUEUED", "INCR", "kept")
	expect(t, kept, "[:1]", "EXEC")
}
