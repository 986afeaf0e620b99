package cluster

import (
	"errors"
	"testing"
	"time"

	"tally/cluster/internal/store"
)

func TestARepairWaitsForTheClosedNodesLock(t *testing.T) {
	config := Config{DataDir: t.TempDir(), Name: "a", PeerListen: "127.0.0.1:0", GossipListen: "127.0.0.1:0", ClientAddr: "127.0.0.1:1"}
	closing, err := store.Open(config.DataDir, func(error) {}, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(300*time.Millisecond, func() { _ = closing.Close() })
	// Only an open directory shows that this node has no cluster, which gives the damage back.
	damage := &Damage{Path: config.DataDir, File: "vote", Cause: errors.New("garbled")}
	if err := Repair(t.Context(), config, damage); !errors.Is(err, damage) {
		t.Errorf("got %v", err)
	}
}
