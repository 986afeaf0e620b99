package submit

import (
	"errors"
	"sync"
	"time"

	"tally/cluster/internal/timing"
	"tally/fsm"
	"tally/internal/reply"
)

const (
	// allowanceBytesPerSecond is how fast each allowance lets the log grow. Compaction easily keeps up with that.
	allowanceBytesPerSecond = 1 << 20
	// requestOverheadBytes stands for a request's share of its entry's headers and padding.
	requestOverheadBytes = 256
	// A pipeline draws on an allowance in parts of about partBytes, so that the line for it stays short.
	partBytes = 16 << 10
	// A step of more than largeStepBytes goes alone, and draws on an allowance of its own.
	largeStepBytes = 64 << 10
)

// errUnscreened sends a request back to Execute that was queued before the disk ran low, and never sent.
var errUnscreened = errors.New("the disk ran low while the request waited")

// An allowance spaces out requests so that their bytes enter the log at a bounded rate.
type allowance struct {
	mu     sync.Mutex
	nextAt time.Time
}

// reserve gives the time at which a request may go. It declines if that is after latest.
func (a *allowance) reserve(bytes int, latest time.Time) (at time.Time, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if at = time.Now(); a.nextAt.After(at) {
		at = a.nextAt
	}
	if at.After(latest) {
		return at, false
	}
	a.nextAt = at.Add(time.Duration(bytes+requestOverheadBytes) * time.Second / allowanceBytesPerSecond)
	return at, true
}

// A screen keeps requests out of the log while the cluster is short of disk. It answers the steps that the
// state machine would certainly refuse, and rations the others. It sees only requests that have joined no
// batch, so what it refuses was not applied.
type screen struct {
	queue  *queue
	repeat func(batch []byte) (result []byte, ok bool)
	retry  time.Duration // how often a repeat looks whether this node's replica has caught up
	// Deletes have their own allowance, so that writes which will mostly be refused don't hold them up.
	served, doubtful, large allowance
}

// execute is Batcher.Execute for a time of shortage.
func (s *screen) execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	var steps []fsm.Step
	var refused []bool
	part, line := request.Sibling(), &s.served
	for step := range request.Steps() {
		growth, large := step.Growth(), step.Size() > largeStepBytes
		refuse := growth == fsm.GrowthCertain || large && growth == fsm.GrowthByScript
		if !refuse && large && len(steps) == 0 {
			return s.executeLarge(part, step, growth, deadline)
		}
		if !refuse && (large || part.Size() >= partBytes) {
			break
		}
		if steps, refused = append(steps, step), append(refused, refuse); !refuse {
			if part.AddStep(step); growth != fsm.GrowthNone {
				line = &s.doubtful
			}
		}
	}
	response := fsm.Response{DB: request.DB}
	if part.Len() > 0 {
		if !part.Timeless() && !s.draw(line, part, deadline) {
			return fsm.Response{}, fsm.ErrNotApplied
		}
		var err error
		if response, _, err = s.queue.wait(part, deadline, true); err != nil {
			return fsm.Response{}, err
		}
	}
	return s.weave(steps, refused, response), nil
}

// weave puts the refusals among the replies to the other steps, up to the first of those that didn't run.
func (s *screen) weave(steps []fsm.Step, refused []bool, others fsm.Response) fsm.Response {
	woven := fsm.Response{DB: others.DB}
	for i, step := range steps {
		switch {
		case refused[i]:
			woven.Replies = step.AppendDiskRefusal(woven.Replies)
			if watch := step.EndedWatch(); watch != 0 {
				s.queue.release(watch)
			}
		case len(others.Replies) == 0:
			return woven
		default:
			var next []byte
			next, others.Replies = reply.Cut(others.Replies)
			woven.Replies = append(woven.Replies, next...)
		}
		woven.Ran++
	}
	return woven
}

// draw waits for the request's turn in an allowance, unless that would take over half of its time.
func (s *screen) draw(from *allowance, request *fsm.Request, deadline time.Time) bool {
	at, ok := from.reserve(request.Size(), halfwayTo(deadline))
	return ok && timing.SleepUnless(s.queue.closed, time.Until(at))
}

func halfwayTo(deadline time.Time) time.Time { return deadline.Add(-time.Until(deadline) / 2) }

// executeLarge runs one large step that the state machine may serve. alone is an empty request for it.
func (s *screen) executeLarge(alone *fsm.Request, step fsm.Step, growth fsm.Growth, deadline time.Time) (fsm.Response, error) {
	refuse := func() (fsm.Response, error) {
		return s.weave([]fsm.Step{step}, []bool{true}, fsm.Response{DB: alone.DB}), nil
	}
	alone.AddStep(step)
	if growth == fsm.GrowthUnlessRepeat {
		verdict, probed := s.probe(alone.Sibling(), step, deadline)
		switch {
		case probed == batchID{}:
			return fsm.Response{}, fsm.ErrNotApplied
		case verdict == fsm.OnceNew:
			return refuse()
		case verdict == fsm.OnceKnown && step.IsOnce():
			if response, ok := s.repeatHere(alone, probed, deadline); ok {
				return response, nil
			}
		}
	}
	switch {
	case alone.Timeless() || s.draw(&s.large, alone, deadline):
		response, _, err := s.queue.wait(alone, deadline, true)
		return response, err
	case growth == fsm.GrowthNone:
		return refuse()
	}
	return fsm.Response{}, fsm.ErrNotApplied // it may be a repeat, to which -OOM would be a false answer
}

// probe asks through the log whether a step's ONCE IDs are known, since this node's replica may be far behind.
// It gives the batch that asked, which is zero if there was no answer.
func (s *screen) probe(request *fsm.Request, step fsm.Step, deadline time.Time) (fsm.OnceVerdict, batchID) {
	request.AddOnceProbe(step)
	for s.draw(&s.doubtful, request, deadline) {
		response, batch, err := s.queue.wait(request, deadline, true)
		if err != nil {
			break
		}
		if response.Ran == request.Len() {
			return fsm.ReadOnceProbe(response.Replies), batch
		}
	}
	return 0, batchID{}
}

// repeatHere answers a ONCE from this node's replica, if that applies the probe's batch in time.
func (s *screen) repeatHere(request *fsm.Request, probed batchID, deadline time.Time) (fsm.Response, bool) {
	batch := fsm.Batch{Origin: probed.origin, Sequence: probed.sequence, Requests: []*fsm.Request{request}}.Encode()
	for latest := halfwayTo(deadline); time.Now().Before(latest); {
		if answer, ok := s.repeat(batch); ok {
			result, err := fsm.DecodeResult(answer)
			if err != nil {
				break
			}
			return result.Responses[0], true
		}
		if !timing.SleepUnless(s.queue.closed, s.retry) {
			break
		}
	}
	return fsm.Response{}, false
}
