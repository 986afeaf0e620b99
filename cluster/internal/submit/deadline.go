package submit

import (
	"errors"
	"slices"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// deliverBatch sends the batch of b.taken until it is answered, or until it is given up.
//
// If it has certainly reached no log by its first deadline, it is given up then, so that the requests which are
// due can be told so. Otherwise it lasts until its last deadline: an old request doesn't take young ones with it.
func (b *Batcher) deliverBatch(now time.Time, method link.Method, payload []byte) (fsm.Result, error) {
	if len(b.taken) == 0 {
		return b.deliver(now.Add(b.config.Timing.Request), method, payload)
	}
	result, err := b.deliver(slices.MinFunc(b.taken, byDeadline).deadline, method, payload)
	if err == nil || errors.Is(err, link.ErrNotDone) || errors.Is(err, link.ErrRefused) {
		return result, err
	}
	last := slices.MaxFunc(b.taken, byDeadline).deadline
	if time.Until(last) <= 0 {
		return result, err
	}
	b.config.Log.Debug("sending a batch again for the requests that have time left", "event", "batch-resent", "sequence", b.sequence)
	var lateErr error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result, lateErr = b.deliver(last, method, payload)
	}()
	b.failWhenDue(ended, err)
	if <-ended; lateErr != nil {
		return fsm.Result{}, err // whatever came of this attempt, the first can have reached a log
	}
	return result, nil
}

func byDeadline(a, b *waiter) int { return a.deadline.Compare(b.deadline) }

// failWhenDue gives err to each waiter of the batch under way as it falls due, until ended is closed.
// Its place goes to a stand-in that nobody waits for.
func (b *Batcher) failWhenDue(ended <-chan struct{}, err error) {
	places := make([]int, len(b.taken))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(i, j int) int { return byDeadline(b.taken[i], b.taken[j]) })
	for _, i := range places {
		w := b.taken[i]
		if !timing.SleepUnless(ended, time.Until(w.deadline)) {
			return
		}
		b.taken[i] = &waiter{request: &b.marker, forecast: w.forecast, hasForecast: true, done: make(chan struct{}, 1)}
		w.finish(fsm.Response{}, err)
	}
}
