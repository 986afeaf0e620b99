package submit

import (
	"cmp"
	"slices"
	"time"
)

// The lanes, from light to heavy. Requests of different lanes never share a batch.
const (
	lightLane   = iota
	untriedLane // not seen to run yet, and probably light
	suspectLane // not seen to run yet and perhaps heavy, or like heavy ones in some way
	heavyLane
	laneCount
)

// The most that a request weighs in each lane but the last.
const (
	lightWeight   weight = 0.125
	untriedWeight weight = 0.2
	suspectWeight weight = 0.5
)

func laneOf(w weight) int {
	switch {
	case w <= lightWeight:
		return lightLane
	case w <= untriedWeight:
		return untriedLane
	case w <= suspectWeight:
		return suspectLane
	}
	return heavyLane
}

const (
	// maxBatchBytes bounds a batch, but for a single request that is larger.
	maxBatchBytes = 1 << 20
	// maxHeavyWeight ends a batch of heavy requests. More of them would only come back unrun.
	maxHeavyWeight = 2
	// paceLifetime keeps a slow spell from shutting out for good the requests that would show its end.
	paceLifetime = 5 * time.Second
)

// A pace is how long the last two answered batches took. One alone may have waited for an election.
type pace struct {
	last, before time.Duration
	at           time.Time
}

func (p *pace) record(took time.Duration, now time.Time) {
	*p = pace{last: took, before: p.last, at: now}
}

func (p *pace) usual(now time.Time) time.Duration {
	if now.Sub(p.at) > paceLifetime {
		return 0
	}
	return min(p.last, p.before)
}

// A lane chooses among requests of about one weight.
type lane struct {
	waiting     []*waiter // oldest first; filled anew for each batch
	pace        pace
	restUntil   time.Time
	leftSome    bool // its last batch had no room for all
	oldestsTurn bool
}

func (l *lane) ready(now time.Time) bool { return len(l.waiting) > 0 && !now.Before(l.restUntil) }

// choose appends the lane's next batch to taken. The lightest go first, or the oldest if it is their turn.
//
// Under overload the oldest are always nearly due, and each batch would be applied and then given up. So when
// more waits than fits one batch, those with less time left than a batch needs stay behind.
func (l *lane) choose(taken []*waiter, now time.Time) []*waiter {
	candidates := l.waiting
	if fitting(candidates) < len(candidates) {
		needed := 2 * l.pace.usual(now)
		late := func(w *waiter) bool { return w.deadline.Sub(now) <= needed }
		if late(candidates[len(candidates)-1]) {
			slices.Reverse(candidates) // all are late, and the youngest have the best chance
		} else {
			candidates = slices.DeleteFunc(candidates, late)
		}
	}
	if !l.oldestsTurn {
		slices.SortStableFunc(candidates, func(a, b *waiter) int { return cmp.Compare(a.weight, b.weight) })
	}
	return append(taken, candidates[:fitting(candidates)]...)
}

// fitting is how many of the first waiters make one batch: at least one.
func fitting(waiters []*waiter) int {
	size, heavy := 0, weight(0)
	for i, w := range waiters {
		if size += w.request.Size(); i > 0 && (size > maxBatchBytes || heavy >= maxHeavyWeight) {
			return i
		}
		if w.weight > suspectWeight {
			heavy += w.weight
		}
	}
	return len(waiters)
}
