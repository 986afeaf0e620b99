package gossip

import (
	"bytes"
	"log/slog"
	"slices"
	"testing"

	"tally/internal/network"
)

func start(t *testing.T, name string, keys ...[]byte) *Gossip {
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
	g, err := Start(Config{Self: self, Network: network.System{}, Listener: listener, Packets: packets, Keys: keys, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func TestGossipUsesTheFirstKeyAndAcceptsEither(t *testing.T) {
	before, after := bytes.Repeat([]byte{1}, 32), bytes.Repeat([]byte{2}, 32)
	old, added, swapped, dropped := start(t, "old", before), start(t, "added", before, after), start(t, "swapped", after, before), start(t, "dropped", after)
	for pair, talk := range map[[2]*Gossip]bool{
		{old, added}: true, {added, swapped}: true, {swapped, dropped}: true, {old, swapped}: false, {added, dropped}: false,
	} {
		for i, asker := range pair {
			seed := pair[1-i].config.Self
			if nodes, err := asker.LookUp(seed.GossipAddr); (len(nodes) == 1) != talk {
				t.Errorf("%s asks %s: %v, %v", asker.config.Self.ProcessID, seed.ProcessID, nodes, err)
			}
		}
	}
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
