package submit

import (
	"slices"
	"sync"
	"time"

	"tally/fsm"
)

// A waiter is one request on its way.
type waiter struct {
	request  *fsm.Request
	deadline time.Time
	response fsm.Response
	err      error
	done     chan struct{} // gets one signal, after which only the waiter's own goroutine touches it
}

func (w *waiter) finish(response fsm.Response, err error) {
	w.response, w.err = response, err
	w.done <- struct{}{}
}

// queue holds what waits for the next batch. Each connection has at most one request in it,
// and none of them has reached a log.
type queue struct {
	wake  chan struct{}
	spare sync.Pool // of *waiter

	mu        sync.Mutex
	waiters   []*waiter
	released  []uint64  // watches to drop
	busyUntil time.Time // the batcher looks at the queue again by then; zero until it has looked once
	closed    bool
}

// wait queues a request and blocks until it is finished.
func (q *queue) wait(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	w, reused := q.spare.Get().(*waiter)
	if !reused {
		w = &waiter{done: make(chan struct{}, 1)}
	}
	w.request, w.deadline = request, deadline
	if overtakes := q.push(w); overtakes {
		timer := time.AfterFunc(time.Until(deadline), q.expire)
		defer timer.Stop()
	}
	<-w.done
	response, err := w.response, w.err
	*w = waiter{done: w.done}
	q.spare.Put(w)
	return response, err
}

// push reports whether the waiter is due before the batcher will next look.
func (q *queue) push(w *waiter) (overtakes bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		w.finish(fsm.Response{}, fsm.ErrNotApplied)
		return false
	}
	if q.waiters = append(q.waiters, w); len(q.waiters) == 1 {
		q.signal()
	}
	return q.busyUntil.IsZero() || w.deadline.Before(q.busyUntil)
}

func (q *queue) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// requeue puts back, in front, what was taken but certainly not applied.
func (q *queue) requeue(waiters []*waiter) {
	if len(waiters) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = slices.Insert(q.waiters, 0, waiters...)
}

func (q *queue) release(watches ...uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.released = append(q.released, watches...)
}

func (q *queue) expire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.failDue(time.Now())
}

func (q *queue) failDue(now time.Time) {
	q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter) bool {
		due := q.closed || !now.Before(w.deadline)
		if due {
			w.finish(fsm.Response{}, fsm.ErrNotApplied)
		}
		return due
	})
}

// take fails the waiters that are due, and moves the first of the rest to taken, up to
// maxBytes of requests. The batcher must come back by the deadline, when the next one is due.
func (q *queue) take(taken []*waiter, maxBytes int) (_ []*waiter, deadline time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.failDue(now)
	q.busyUntil = now.Add(idleAttempt)
	for i, w := range q.waiters {
		if i == 0 || w.deadline.Before(q.busyUntil) {
			q.busyUntil = w.deadline
		}
	}
	size := 0
	for _, w := range q.waiters {
		if size >= maxBytes || size > 0 && size+w.request.Size() > maxBytes {
			break
		}
		size += w.request.Size()
		taken = append(taken, w)
	}
	q.waiters = slices.Delete(q.waiters, 0, len(taken))
	return taken, q.busyUntil
}

func (q *queue) takeReleased() []uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.released), maxReleased)
	released := slices.Clone(q.released[:n])
	q.released = slices.Delete(q.released, 0, n)
	return released
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.failDue(time.Now())
}
