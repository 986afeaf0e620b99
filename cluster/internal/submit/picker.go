package submit

import (
	"slices"
	"time"
)

// maxBatchBytes bounds a batch, but for a single request that is larger: an outsized one.
const maxBatchBytes = 1 << 20

func (w *waiter) outsized() bool { return w.request.Size() > maxBatchBytes }

// A pace is how long the last two answered batches took. One alone may have waited for an election.
type pace struct {
	last, before time.Duration
	at           time.Time
}

// paceLifetime keeps a slow spell from shutting out for good the requests that would show its end.
const paceLifetime = 5 * time.Second

func (p pace) usual(now time.Time) time.Duration {
	if now.Sub(p.at) > paceLifetime {
		return 0
	}
	return min(p.last, p.before)
}

// A picker chooses the requests of each batch, oldest first.
type picker struct {
	ordinary, outsized pace
	afterOutsized      bool // such a request is slow, so between two of them the others get a turn
}

// answered records how long the last batch took.
func (p *picker) answered(took time.Duration) {
	latest := p.paceFor(p.afterOutsized)
	*latest = pace{last: took, before: latest.last, at: time.Now()}
}

func (p *picker) paceFor(outsized bool) *pace {
	if outsized {
		return &p.outsized
	}
	return &p.ordinary
}

// pick moves the next batch from waiting to taken.
//
// Under overload the oldest waiters are always nearly due, and each batch would be applied and then
// given up. So when more waits than fits one batch, those with less time left than a batch needs stay behind.
func (p *picker) pick(waiting, taken []*waiter, now time.Time) (_, _ []*waiter) {
	late := func(w *waiter) bool { return w.deadline.Sub(now) <= 2*p.paceFor(w.outsized()).usual(now) }
	size := 0
	overloaded := slices.ContainsFunc(waiting, func(w *waiter) bool {
		size += w.request.Size()
		return size > maxBatchBytes && !late(w)
	})
	eligible := func(w *waiter) bool { return !overloaded || !late(w) }
	othersTurn := p.afterOutsized && slices.ContainsFunc(waiting, func(w *waiter) bool { return eligible(w) && !w.outsized() })
	size, full := 0, false
	waiting = slices.DeleteFunc(waiting, func(w *waiter) bool {
		if full || !eligible(w) || othersTurn && w.outsized() {
			return false
		}
		if full = size > 0 && size+w.request.Size() > maxBatchBytes; !full {
			size, taken = size+w.request.Size(), append(taken, w)
		}
		return !full
	})
	p.afterOutsized = size > maxBatchBytes
	return waiting, taken
}
