package health

import (
	"slices"
	"sync"
	"time"
)

// progress remembers how far the leader had applied, over the last moments. A member that has applied
// what the leader had at the start of that window has at most the window's work ahead of it.
type progress struct {
	window time.Duration

	mu      sync.Mutex
	samples []sample // the oldest first
}

type sample struct {
	at    time.Time
	index uint64
}

func (p *progress) note(at time.Time, index uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.samples = append(slices.DeleteFunc(p.samples, p.outdated), sample{at, index})
}

func (p *progress) outdated(s sample) bool { return time.Since(s.at) > p.window }

// reached reports whether an applied index is within the window of the leader's.
// After a pause there may be no sample, and then only the leader's present index will do.
func (p *progress) reached(applied, leader uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return applied >= leader || slices.ContainsFunc(p.samples, func(s sample) bool { return applied >= s.index && !p.outdated(s) })
}
