package submit

import (
	"context"
	"slices"
	"sync"
	"time"

	"tally/fsm"
)

// A batchID names a batch in the whole cluster.
type batchID struct{ origin, sequence uint64 }

// A waiter is one request on its way.
type waiter struct {
	request  *fsm.Request
	deadline time.Time
	admitted bool // it may enter the log while disk is short: it was screened, or has been in a batch

	// These are the picker's.
	forecast    forecast
	hasForecast bool
	weight      weight
	picked      bool

	response fsm.Response
	batch    batchID // that gave the response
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
	wake   chan struct{}
	closed chan struct{}
	spare  sync.Pool // of *waiter

	mu       sync.Mutex
	waiters  []*waiter
	awaited  int         // wake is signalled after this many more have come; never if 0
	released []uint64    // watches to drop
	alarm    *time.Timer // fails the waiters that are due, whatever the batcher is busy with
	alarmAt  time.Time   // no later than any waiter's deadline; zero if the alarm is off
	stopped  bool        // closed is closed
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1), closed: make(chan struct{})} }

// wait queues a request and blocks until it is finished.
func (q *queue) wait(request *fsm.Request, deadline time.Time, admitted bool) (fsm.Response, batchID, error) {
	w, reused := q.spare.Get().(*waiter)
	if !reused {
		w = &waiter{done: make(chan struct{}, 1)}
	}
	w.request, w.deadline, w.admitted = request, deadline, admitted
	q.push(w)
	<-w.done
	response, batch, err := w.response, w.batch, w.err
	*w = waiter{done: w.done}
	q.spare.Put(w)
	return response, batch, err
}

func (q *queue) push(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		w.finish(fsm.Response{}, fsm.ErrNotApplied)
		return
	}
	q.arm(w.deadline)
	q.waiters = append(q.waiters, w)
	if q.awaited > 1 {
		q.awaited--
	} else if q.awaited == 1 {
		q.awaited = 0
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
	q.awaited = max(waiters-len(q.waiters), 0)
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
		w.admitted = true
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
	q.fail(fsm.ErrNotApplied, func(w *waiter) bool { return q.stopped || !now.Before(w.deadline) })
}

func (q *queue) fail(err error, which func(*waiter) bool) {
	q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter) bool {
		fails := which(w)
		if fails {
			w.finish(fsm.Response{}, err)
		}
		return fails
	})
}

// take moves the next batch's waiters to taken. If there are none, it is worth asking again after a signal on
// wake, and at resumeAt unless that is zero.
func (q *queue) take(p *picker, taken []*waiter, diskLow bool) (_ []*waiter, resumeAt time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	q.failDue(now)
	if diskLow {
		q.fail(errUnscreened, func(w *waiter) bool { return !w.admitted })
	}
	if q.waiters, taken, resumeAt = p.pick(q.waiters, taken, now, diskLow); len(taken) == 0 {
		q.awaited = 1
	}
	return taken, resumeAt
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
	q.stopped = true
	close(q.closed)
	q.failDue(time.Now())
	if q.alarm != nil {
		q.alarm.Stop()
	}
}
