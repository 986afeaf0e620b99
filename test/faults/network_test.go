//go:build linux

package faults

import (
	"math/rand/v2"
	"slices"
	"time"

	"tally/test/faults/network"
)

var networkFaults = []fault{partition, oneWay, bridge, flapping, delay, packetLoss, resets, gossipDown, raftDown}

func (w *world) impose(fault string, targets []*machine, rule network.Rule) (heal func()) {
	if w.network == nil {
		return func() {}
	}
	w.count(fault, targets...)
	w.network.Set(rule)
	return w.network.Heal
}

func (w *world) minority() []*machine { return w.pick(1 + w.random.IntN(len(w.machines)/2)) }

func among(side []*machine, index int) bool {
	return slices.ContainsFunc(side, func(m *machine) bool { return m.index == index })
}

func crosses(side []*machine, p network.Packet) bool { return among(side, p.From) != among(side, p.To) }

func isGossip(p network.Packet) bool { return p.FromPort == gossipPort || p.ToPort == gossipPort }

func (w *world) isolate(side ...*machine) (heal func()) {
	return w.impose("partition", side, func(p network.Packet) network.Fate { return network.Fate{Drop: crosses(side, p)} })
}

func partition(w *world) func() { return w.isolate(w.minority()...) }

func oneWay(w *world) func() {
	side, mute := w.minority(), w.random.IntN(2) == 0
	return w.impose("one-way partition", side, func(p network.Packet) network.Fate {
		return network.Fate{Drop: crosses(side, p) && among(side, p.From) == mute}
	})
}

// bridge leaves two halves that both reach one node, but not each other.
func bridge(w *world) func() {
	order := w.pick(len(w.machines))
	side, middle := order[:len(order)/2], order[len(order)-1]
	return w.impose("bridge", []*machine{middle}, func(p network.Packet) network.Fate {
		return network.Fate{Drop: crosses(side, p) && p.From != middle.index && p.To != middle.index}
	})
}

func flapping(w *world) func() {
	side, periodMs := w.minority(), 50+w.random.Int64N(400)
	return w.impose("flapping", side, func(p network.Packet) network.Fate {
		return network.Fate{Drop: crosses(side, p) && time.Now().UnixMilli()/periodMs%2 == 0}
	})
}

// delay also reorders.
func delay(w *world) func() {
	side, least := w.minority(), time.Duration(10+w.random.IntN(250))*time.Millisecond
	return w.impose("delay", side, func(p network.Packet) network.Fate {
		if !crosses(side, p) {
			return network.Fate{}
		}
		return network.Fate{Delay: least + rand.N(least/2)}
	})
}

func packetLoss(w *world) func() {
	return w.impose("packet loss", nil, func(network.Packet) network.Fate { return network.Fate{Drop: rand.N(5) == 0} })
}

func resets(w *world) func() {
	return w.impose("cut connections", nil, func(network.Packet) network.Fate { return network.Fate{Reset: rand.N(30) == 0} })
}

func gossipDown(w *world) func() {
	return w.impose("gossip down", nil, func(p network.Packet) network.Fate { return network.Fate{Drop: isGossip(p)} })
}

func raftDown(w *world) func() {
	side := w.minority()
	return w.impose("raft down", side, func(p network.Packet) network.Fate {
		return network.Fate{Drop: crosses(side, p) && !isGossip(p)}
	})
}

// readThroughDeposedLeader is the hardest case for reads that skip the log. A leader that is cut
// off keeps its lease for a while after it has been replaced, and its clients only read while the others write.
func readThroughDeposedLeader(w *world) {
	old := w.leader
	w.load.SetReadOnly(old.Node, true)
	defer w.load.SetReadOnly(old.Node, false)
	for w.load.Writing(old.Node) {
		time.Sleep(pollInterval)
	}
	defer w.isolate(old)()
	w.linger(2*time.Second, 3*time.Second)
}
