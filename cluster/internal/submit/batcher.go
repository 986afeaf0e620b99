package submit

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/peer"
	"tally/fsm"
)

const (
	maxReleased = 4096
	// idleAttempt bounds a registration or a batch for which no request waits.
	idleAttempt = 2500 * time.Millisecond
	// releaseEvery is how often released watches go out by themselves.
	releaseEvery = time.Second
)

var errOriginEnded = errors.New("the cluster no longer knows this node's origin")

// BatcherConfig is what a Batcher needs.
type BatcherConfig struct {
	Router *Router
	// Register returns a registration with a new origin and a Boot higher than any before.
	Register func() (fsm.Registration, error)
	// Witness returns this node's ID and its term as of now.
	Witness func() Witness
	// Level returns the feature level of this node's own replica.
	Level func() int
	Fail  func(error)
	Sent  func(commands int)
	// DiskLow reports whether the cluster is refusing growing writes for lack of disk.
	DiskLow func() bool
}

// A Batcher sends a node's requests to the leader, one batch at a time.
type Batcher struct {
	config     BatcherConfig
	queue      queue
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
}

// NewBatcher returns a batcher that queues requests, and fails them when they are due, once Run is called.
func NewBatcher(config BatcherConfig) *Batcher {
	return &Batcher{config: config, queue: queue{wake: make(chan struct{}, 1)}}
}

// Execute runs the first steps of a request, at least one. It returns by the deadline,
// with fsm.ErrNotApplied if no step was applied or ever will be.
func (b *Batcher) Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	return b.queue.wait(request, deadline)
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
			continue
		}
		if b.sendNext(ctx) {
			continue
		}
		select {
		case <-b.queue.wake:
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
	result, err := b.deliver(time.Now().Add(idleAttempt), peer.MethodPropose, b.registration.Encode())
	switch {
	case errors.Is(err, peer.ErrRefused):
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

// sendNext sends one batch, and reports whether there was anything to send.
func (b *Batcher) sendNext(ctx context.Context) bool {
	var deadline time.Time
	b.taken, deadline = b.queue.take(&b.picker, b.taken[:0])
	released := b.queue.takeReleased()
	if len(b.taken) == 0 && len(released) == 0 {
		return false
	}
	method, payload := b.encode(released)
	started := time.Now()
	result, err := b.deliver(deadline, method, payload)
	if err == nil {
		err = b.check(result)
	}
	switch {
	case err == nil:
		b.unsettled = false
		took := time.Since(started)
		b.picker.answered(took)
		leftOut := b.queue.len()
		if allRan := b.distribute(result.Responses); allRan && len(payload) < maxBatchBytes/2 {
			b.gatherer.gather(ctx, &b.queue, len(b.taken), leftOut, took, b.picker.ordinary.usual(started))
		}
	case errors.Is(err, peer.ErrNotDone):
		b.queue.requeue(b.taken)
		b.queue.release(released...)
	default:
		b.unsettled = true
		b.queue.release(released...)
		for _, w := range b.taken {
			w.finish(fsm.Response{}, err)
		}
	}
	return true
}

func (b *Batcher) encode(released []uint64) (peer.Method, []byte) {
	readsOnly, commands := !b.unsettled && len(released) == 0, 0
	b.requests = b.requests[:0]
	for _, w := range b.taken {
		b.requests = append(b.requests, w.request)
		readsOnly = readsOnly && w.request.Timeless()
		commands += w.request.Len()
	}
	b.config.Sent(commands)
	b.sequence++
	batch := fsm.Batch{Origin: b.origin, Sequence: b.sequence, Released: released, Requests: b.requests, Level: b.config.Level()}.Encode()
	clear(b.requests)
	if readsOnly {
		return peer.MethodRead, b.config.Witness().encode(batch)
	}
	return peer.MethodPropose, batch
}

func (b *Batcher) deliver(deadline time.Time, method peer.Method, payload []byte) (fsm.Result, error) {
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
	if len(result.Responses) != len(b.taken) {
		return fmt.Errorf("the leader answered %d of %d requests", len(result.Responses), len(b.taken))
	}
	return nil
}

// distribute hands out the responses. Requests that the entry's budget didn't reach go first in the next batch.
func (b *Batcher) distribute(responses []fsm.Response) (allRan bool) {
	unrun := b.taken[:0]
	for i, w := range b.taken {
		if responses[i].Ran == 0 {
			unrun = append(unrun, w)
		} else {
			w.finish(responses[i], nil)
		}
	}
	b.queue.requeue(unrun)
	return len(unrun) == 0
}
