package submit

import (
	"context"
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

	mu       sync.Mutex
	waiters  []*waiter
	wanted   int         // wake is signalled when this many wait, at least one
	released []uint64    // watches to drop
	alarm    *time.Timer // fails the waiters that are due, whatever the batcher is busy with
	alarmAt  time.Time   // no later than any waiter's deadline; zero if the alarm is off
	closed   bool
}

// wait queues a request and blocks until it is finished.
func (q *queue) wait(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	w, reused := q.spare.Get().(*waiter)
	if !reused {
		w = &waiter{done: make(chan struct{}, 1)}
	}
	w.request, w.deadline = request, deadline
	q.push(w)
	<-w.done
	response, err := w.response, w.err
	*w = waiter{done: w.done}
	q.spare.Put(w)
	return response, err
}

func (q *queue) push(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		w.finish(fsm.Response{}, fsm.ErrNotApplied)
		return
	}
	q.arm(w.deadline)
	if q.waiters = append(q.waiters, w); len(q.waiters) == max(q.wanted, 1) {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
}

func (q *queue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiters)
}

// await reports whether that many requests came to wait before ctx ended.
func (q *queue) await(ctx context.Context, waiters int) bool {
	defer q.wakeAt(1)
	for q.wakeAt(waiters) < waiters {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (q *queue) wakeAt(waiters int) (waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.wanted = waiters
	return len(q.waiters)
}

func (q *queue) arm(deadline time.Time) {
	if !q.alarmAt.IsZero() && !deadline.Before(q.alarmAt) {
		return
	}
	if q.alarmAt = deadline; q.alarm == nil {
		q.alarm = time.AfterFunc(time.Until(deadline), q.expire)
	} else {
		q.alarm.Reset(time.Until(deadline))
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
	for _, w := range waiters {
		q.arm(w.deadline)
	}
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
	q.alarmAt = time.Time{}
	for _, w := range q.waiters {
		q.arm(w.deadline)
	}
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

// take moves the next batch's waiters to taken, and returns the earliest of their deadlines.
func (q *queue) take(p *picker, taken []*waiter) (_ []*waiter, deadline time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.failDue(now)
	if q.waiters, taken = p.pick(q.waiters, taken, now); len(taken) == 0 {
		return taken, now.Add(idleAttempt)
	}
	return taken, slices.MinFunc(taken, func(a, b *waiter) int { return a.deadline.Compare(b.deadline) }).deadline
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
