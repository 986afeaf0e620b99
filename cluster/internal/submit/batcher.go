package submit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

const (
	maxReleased = 4096
	// releaseEvery is how often released watches go out by themselves.
	releaseEvery = time.Second
)

var errOriginEnded = errors.New("the cluster no longer knows this node's origin")

// BatcherConfig is what a Batcher needs.
type BatcherConfig struct {
	Router *Router
	// Register returns a registration with a new origin and a Boot higher than any before.
	Register func() (fsm.Registration, error)
	// Confirm returns this node's ID and its term as of now.
	Confirm func() ReadConfirmation
	// Level returns the feature level of this node's own replica.
	Level func() int
	Fail  func(error)
	Sent  func(commands int)
	// DiskLow reports whether the cluster is refusing growing writes for lack of disk.
	DiskLow func() bool
	// Repeat is fsm.Machine.Repeat of this node's own replica.
	Repeat func(batch []byte) (result []byte, ok bool)
	Timing timing.Timing
	Log    *slog.Logger
}

// A Batcher sends a node's requests to the leader, one batch at a time.
type Batcher struct {
	config     BatcherConfig
	queue      *queue
	screen     screen
	registered atomic.Bool

	// The rest belongs to Run.
	registration *fsm.Registration // resent unchanged until it is answered
	origin       uint64            // valid while registered
	// sequence is that of the last batch sent. Each batch has a higher one than any before
	// it, so applying it shuts out those that were given up.
	sequence uint64
	// unsettled is set while a batch that was given up may still be applied. Reads must
	// then go through the log, or one could succeed and the old write land after it.
	unsettled bool
	picker    picker
	gatherer  gatherer
	taken     []*waiter
	requests  []*fsm.Request
	sent      int // the number of requests in the last batch
	lastSteps int // the number of steps in the last of those
	// marker ends each batch that was chosen by weight. It comes back unrun if the entry's budget was spent.
	marker fsm.Request
}

// NewBatcher returns a batcher that queues requests, and fails them when they are due, once Run is called.
func NewBatcher(config BatcherConfig) *Batcher {
	q := newQueue()
	b := &Batcher{config: config, queue: q, picker: newPicker(config.Timing)}
	b.screen = screen{queue: q, repeat: config.Repeat, retry: config.Timing.Retry}
	b.marker.Add([][]byte{[]byte("EXISTS"), nil})
	return b
}

// Execute runs the first steps of a request, at least one. It returns by the deadline,
// with fsm.ErrNotApplied if no step was applied or ever will be.
func (b *Batcher) Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	if !b.config.DiskLow() {
		if response, _, err := b.queue.wait(request, deadline, false); !errors.Is(err, errUnscreened) {
			return response, err
		}
	}
	return b.screen.execute(request, deadline)
}

// Release drops a watch with the next batch.
func (b *Batcher) Release(watch uint64) { b.queue.release(watch) }

// Registered reports whether the cluster has given this node an origin.
func (b *Batcher) Registered() bool { return b.registered.Load() }

// Run sends batches until ctx ends or the node has to stop.
func (b *Batcher) Run(ctx context.Context) {
	defer b.queue.close()
	releases := time.NewTicker(releaseEvery)
	defer releases.Stop()
	for ctx.Err() == nil {
		if !b.registered.Load() {
			if err := b.register(); err != nil {
				b.config.Fail(err)
				return
			}
			if !b.registered.Load() {
				timing.Sleep(ctx, b.config.Timing.Retry)
			}
			continue
		}
		released, resumeAt := b.take()
		if len(b.taken) > 0 || len(released) > 0 {
			b.send(ctx, released)
			continue
		}
		var resume <-chan time.Time
		if !resumeAt.IsZero() {
			resume = time.After(time.Until(resumeAt))
		}
		select {
		case <-b.queue.wake:
		case <-resume:
		case <-releases.C:
		case <-ctx.Done():
		}
	}
}

// register makes one attempt. It returns an error only if there is no point in another.
func (b *Batcher) register() error {
	if b.registration == nil {
		registration, err := b.config.Register()
		if err != nil {
			return err
		}
		b.registration = &registration
	}
	result, err := b.deliver(time.Now().Add(b.config.Timing.Request), link.MethodPropose, b.registration.Encode())
	switch {
	case errors.Is(err, link.ErrRefused):
		return fmt.Errorf("the leader refused this node: %w", err)
	case err != nil:
		return nil
	case result.Outcome == fsm.OutcomeRemoved:
		return members.ErrRemoved
	case result.Outcome == fsm.OutcomeSuperseded:
		return members.ErrOldCopy
	case result.Outcome != fsm.OutcomeApplied:
		return errors.New("the cluster refused this node: it has 32 members already, or a feature level that needs a newer tally here")
	}
	b.origin, b.sequence, b.unsettled, b.registration = b.registration.Origin, 0, false, nil
	b.registered.Store(true)
	return nil
}

// take chooses what the next batch holds: b.taken, and watches to release.
func (b *Batcher) take() (released []uint64, resumeAt time.Time) {
	diskLow := b.config.DiskLow()
	b.taken, released = b.taken[:0], b.queue.takeReleased()
	if !diskLow || len(released) == 0 { // they would take reads into the log with them
		b.taken, resumeAt = b.queue.take(&b.picker, b.taken, diskLow)
	}
	return released, resumeAt
}

// send sends one batch and hands out what came of it.
func (b *Batcher) send(ctx context.Context, released []uint64) {
	method, payload := b.encode(released)
	started := time.Now()
	result, err := b.deliverBatch(started, method, payload)
	if err == nil {
		err = b.check(result)
	}
	if err != nil {
		b.giveUp(err, released, time.Since(started))
		timing.Sleep(ctx, b.config.Timing.Retry)
		return
	}
	b.unsettled = false
	now, responses := time.Now(), result.Responses
	spent := len(responses) > 0 && responses[len(responses)-1].Ran < b.lastSteps
	if len(b.taken) > 0 {
		b.picker.answered(b.taken, responses[:len(b.taken)], spent, now.Sub(started), now)
	}
	leftOut := b.queue.len()
	b.distribute(responses)
	if !spent && b.picker.ordinary() && len(payload) < maxBatchBytes/2 {
		b.gatherer.gather(ctx, b.queue, len(b.taken), leftOut, now.Sub(started), b.picker.ordinaryPace.usual(now))
	}
}

// giveUp ends a batch that got no answer. Its requests queue again if it certainly reached no log.
func (b *Batcher) giveUp(err error, released []uint64, took time.Duration) {
	b.queue.release(released...)
	if errors.Is(err, link.ErrNotDone) {
		b.queue.requeue(b.taken)
		return
	}
	b.unsettled = true
	b.picker.ended(true, took, time.Now())
	for _, w := range b.taken {
		w.finish(fsm.Response{}, err)
	}
}

func (b *Batcher) encode(released []uint64) (link.Method, []byte) {
	readsOnly, commands := !b.unsettled && len(released) == 0, 0
	b.requests = b.requests[:0]
	for _, w := range b.taken {
		b.requests = append(b.requests, w.request)
		readsOnly = readsOnly && w.request.Timeless()
		commands += w.request.Len()
	}
	if b.picker.weighed && len(b.taken) > 0 {
		b.requests = append(b.requests, &b.marker)
	}
	if b.sent = len(b.requests); b.sent > 0 {
		b.lastSteps = b.requests[b.sent-1].Len()
	}
	b.config.Sent(commands)
	b.sequence++
	batch := fsm.Batch{Origin: b.origin, Sequence: b.sequence, Released: released, Requests: b.requests, Level: b.config.Level()}.Encode()
	clear(b.requests)
	if readsOnly {
		return link.MethodRead, b.config.Confirm().encode(batch)
	}
	return link.MethodPropose, batch
}

func (b *Batcher) deliver(deadline time.Time, method link.Method, payload []byte) (fsm.Result, error) {
	answer, err := b.config.Router.Send(deadline, method, payload)
	if err != nil {
		return fsm.Result{}, err
	}
	return fsm.DecodeResult(answer)
}

func (b *Batcher) check(result fsm.Result) error {
	if result.Outcome != fsm.OutcomeApplied {
		// An earlier attempt may have been applied while the origin lasted, so the batch is never resent.
		b.registered.Store(false)
		return errOriginEnded
	}
	if len(result.Responses) != b.sent {
		return fmt.Errorf("the leader answered %d of %d requests", len(result.Responses), b.sent)
	}
	return nil
}

// distribute hands out the responses. Requests that the entry's budget didn't reach go first in the next batch.
func (b *Batcher) distribute(responses []fsm.Response) {
	unrun := b.taken[:0]
	for i, w := range b.taken {
		if responses[i].Ran == 0 {
			unrun = append(unrun, w)
		} else {
			w.batch = batchID{b.origin, b.sequence}
			w.finish(responses[i], nil)
		}
	}
	b.queue.requeue(unrun)
}
