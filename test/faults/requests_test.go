//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"tally/test/internal/requests"
)

var requestFaults = []fault{
	misdeliver("held requests", 20, func() requests.Fate { return requests.Fate{Hold: upTo(4 * time.Second)} }),
	misdeliver("repeated requests", 10, func() requests.Fate {
		return requests.Fate{Copies: []requests.Delay{upTo(10 * time.Millisecond), upTo(4 * time.Second)}}
	}),
	misdeliver("reordered requests", 10, func() requests.Fate { return requests.Fate{Cut: true, Hold: upTo(time.Second)} }),
	misdeliver("lost requests and answers", 30, func() requests.Fate {
		return requests.Fate{Lose: rand.N(2) == 0, LoseAnswer: true}
	}),
}

func upTo(limit time.Duration) requests.Delay { return requests.Delay{For: 1 + rand.N(limit)} }

// frequent reports whether a cluster under load sends that kind all the time.
func frequent(kind requests.Kind) bool {
	switch kind {
	case requests.Heartbeat, requests.Append, requests.Describe, requests.Propose, requests.Read, requests.Term:
		return true
	}
	return false
}

// misdeliver strikes one in so many of the frequent requests, and half of the others.
func misdeliver(name string, oneIn int, fate func() requests.Fate) fault {
	return func(w *world) (heal func()) {
		if w.relay == nil {
			return func() {}
		}
		w.count(name)
		w.relay.Set(func(r requests.Request) requests.Fate {
			if frequent(r.Kind) && rand.N(oneIn) != 0 || !frequent(r.Kind) && rand.N(2) == 0 {
				return requests.Fate{}
			}
			return fate()
		})
		return w.relay.Heal
	}
}

// replayOldRequests copies requests of every kind while the cluster goes through an election, a snapshot
// install, a transfer and a verify. The copies arrive together when all that is over.
func replayOldRequests(w *world) {
	const copiesPerKind = 12
	if w.relay == nil {
		return
	}
	var mu sync.Mutex
	copied, release := map[requests.Kind]int{}, make(chan struct{})
	w.relay.Set(func(r requests.Request) requests.Fate {
		mu.Lock()
		defer mu.Unlock()
		if copied[r.Kind] == copiesPerKind || frequent(r.Kind) && copied[r.Kind] > 0 && rand.N(50) != 0 {
			return requests.Fate{}
		}
		copied[r.Kind]++
		return requests.Fate{Copies: []requests.Delay{{Until: release}}}
	})
	w.awaitCompaction()
	w.wipe(w.leader)
	w.verify()
	w.awaitService()
	follower := w.machines[(w.leader.index+1)%len(w.machines)]
	w.mustCLI(follower, "verify")
	w.mustCLI(follower, "leader", "transfer")
	w.awaitService()
	w.relay.Heal()
	mu.Lock()
	for kind := range copied {
		w.injected[fmt.Sprintf("late copies: %s", kind)]++
	}
	w.note("late copies: %v", copied)
	for _, kind := range []requests.Kind{requests.Snapshot, requests.Vote, requests.TimeoutNow} {
		if copied[kind] == 0 {
			w.t.Errorf("no %s request was sent, so none came late", kind)
		}
	}
	mu.Unlock()
	close(release)
	w.awaitService()
	w.verify()
}

// awaitCompaction waits until each node has replaced a snapshot. No log starts at its first entry after that.
func (w *world) awaitCompaction() {
	first := map[*machine]os.FileInfo{}
	must(w.t, w.await(2*recoveryLimit, func() (pending error) {
		for _, m := range w.machines {
			now, err := os.Stat(filepath.Join(m.DataDir, "snapshot"))
			if first[m] == nil {
				first[m] = now
			}
			if err != nil || os.SameFile(first[m], now) {
				pending = fmt.Errorf("%s has not replaced its snapshot", m.Name)
			}
		}
		return pending
	}))
}
