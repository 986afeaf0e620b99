package simulation

import (
	"context"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"tally/test/internal/requests"
	"tally/test/simulation/network"
	"tally/test/simulation/scenario"
)

const (
	packetLoss = 0.3
	someOdds   = 4 // of the requests that scenario.Some picks
)

// harmLinks carries out a fault of links or of requests.
func (w *world) harmLinks(f *fault) {
	if f.Verb == scenario.Isolate {
		f.others = w.resolve(scenario.Others, f.nodes)
	}
	for _, from := range f.nodes {
		for _, to := range f.others {
			switch {
			case from == to:
			case f.Verb == scenario.Reset:
				if from.host.Load().ResetStreams(to.host.Load()) > 0 {
					f.strike()
				}
			case f.Verb == scenario.Isolate, f.Verb == scenario.Cut:
				w.harmLink(f, from, to)
				w.harmLink(f, to, from)
			default:
				w.harmLink(f, from, to)
			}
		}
	}
}

func (w *world) harmLink(f *fault, from, to *machine) {
	w.impose(f, from, to, func(c *condition) {
		switch link := &c.links[to.index]; {
		case f.Verb.TouchesRequests():
			link.requestFaults = append(link.requestFaults, f)
		case f.Verb == scenario.Delay:
			link.Delay, link.harmedBy = max(link.Delay, f.Amount), append(link.harmedBy, f)
		case f.Verb == scenario.LosePackets:
			link.PacketLoss, link.harmedBy = packetLoss, append(link.harmedBy, f)
		default:
			link.Cut, link.cutBy = true, append(link.cutBy, f)
		}
	})
}

// fateOf lets the first fault that picks a request decide.
func (fs faults) fateOf(request requests.Request) requests.Fate {
	for _, f := range fs {
		delay := requests.Delay{For: f.Amount}
		if f.Word == scenario.Some && rand.IntN(someOdds) == 0 {
			delay.For = time.Duration(rand.Float64() * float64(f.Amount))
		} else if f.Word != string(request.Kind) {
			continue
		}
		f.strike()
		switch f.Verb {
		case scenario.Hold, scenario.Reorder:
			return requests.Fate{Hold: delay, Cut: f.Verb == scenario.Reorder}
		case scenario.Repeat:
			return requests.Fate{Copies: []requests.Delay{delay}}
		default:
			return requests.Fate{Lose: f.Verb == scenario.Lose, LoseAnswer: f.Verb == scenario.LoseAnswers}
		}
	}
	return requests.Fate{}
}

// A relayedNetwork leads a node's connections to its peers through relays, which can tell one request from another.
type relayedNetwork struct {
	*network.Process
	lateSender *network.Process // a request that is under way outlives the process that sent it
	from       *machine
	machines   []*machine
}

func (n relayedNetwork) Dial(ctx context.Context, addr string) (net.Conn, error) {
	receiver, err := n.Process.Dial(ctx, addr)
	to := slices.IndexFunc(n.machines, func(m *machine) bool { return m.host.Load().Addr(peerPort) == addr })
	if err != nil || to < 0 {
		return receiver, err
	}
	near, far := n.Pipe()
	n.from.relays[to].Carry(far, receiver, func(ctx context.Context) (net.Conn, error) { return n.lateSender.Dial(ctx, addr) })
	return near, nil
}
