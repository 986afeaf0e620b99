package gossip

import (
	"log/slog"
	"slices"
	"testing"

	"tally/internal/network"
)

func start(t *testing.T, name string) *Gossip {
	t.Helper()
	listener, err := network.System{}.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	packets, err := network.System{}.ListenPacket("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	self := Node{ProcessID: name, GossipAddr: listener.Addr().String(), PeerAddr: name + ":7379"}
	g, err := Start(Config{Self: self, Network: network.System{}, Listener: listener, Packets: packets, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func TestMembersOfTwoClustersNeverPassEachOtherOn(t *testing.T) {
	prod1, prod2, test1, test2 := start(t, "prod1"), start(t, "prod2"), start(t, "test1"), start(t, "test2")
	prod1.Trust([]string{"prod2"})
	prod1.Join("prod2", prod2.config.Self.GossipAddr)
	prod1.Join("prod3", test1.config.Self.GossipAddr) // which has taken a dead member's address
	for seed, want := range map[*Gossip][]string{prod1: {"prod1", "prod2"}, test1: {"test1"}} {
		nodes, err := test2.LookUp(seed.config.Self.GossipAddr)
		var got []string
		for _, node := range nodes {
			got = append(got, node.ProcessID)
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s leads to %v, %v", want[0], got, err)
		}
	}
	if !slices.Contains(prod1.PeerAddrs(), "test1:7379") {
		t.Error("a node that gossip mentions is not probed")
	}
}
