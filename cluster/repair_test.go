package cluster

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/store"
)

func TestARepairWaitsAWhileForTheClosedNodesLock(t *testing.T) {
	// Only an open directory shows that this node has no cluster.
	for held, want := range map[time.Duration]string{lockPatience / 2: "has no cluster", 2 * lockPatience: "a write has hung"} {
		synctest.Test(t, func(t *testing.T) {
			config := Config{DataDir: t.TempDir(), Name: "a", PeerListen: "127.0.0.1:0", GossipListen: "127.0.0.1:0", ClientAddr: "127.0.0.1:1"}
			closing, err := store.Open(config.DataDir, func(error) {}, store.Options{})
			if err != nil {
				t.Fatal(err)
			}
			time.AfterFunc(held, func() { _ = closing.Close() })
			defer time.Sleep(held)
			damage := &Damage{Path: config.DataDir, File: "vote", Cause: errors.New("garbled")}
			if err := Repair(t.Context(), config, damage); !errors.Is(err, damage) || !strings.Contains(err.Error(), want) {
				t.Errorf("with the lock held for %s: %v", held, err)
			}
		})
	}
}
