package submit

import (
	"slices"
	"time"

	"tally/cluster/internal/timing"
	"tally/fsm"
)

const (
	// A batch that takes longer than slowBatch may have held a heavy request.
	slowBatch = 50 * time.Millisecond
	// A lane whose batch was heavy rests for restFactor times as long as that took.
	restFactor = 2
	// While all is calm, one small request in sampleEvery is noted as light.
	sampleEvery    = 5 * time.Millisecond
	maxSampleBytes = 4 << 10
)

// unsorted stands for the lane of a batch that was not chosen by weight. If it was slow, a heavy request was in it.
const unsorted = heavyLane

// A picker chooses the requests of each batch.
//
// While all is calm, that is everything that waits, in order. Once a batch is slow or full, the picker sorts
// requests into lanes by weight. The light lane gets every second batch at least, and the others take turns.
type picker struct {
	// riskyBatch is so long that a light request, which waits for a few batches, might miss its deadline.
	riskyBatch time.Duration
	// maxRest leaves a request that comes at the start of a rest most of its time.
	maxRest time.Duration
	// crowdedFor is how long requests are weighed after the last sign of a heavy one. It outlasts a rest.
	crowdedFor time.Duration

	scale        scale
	lanes        [laneCount]lane
	crowdedUntil time.Time
	// Untried requests share the light lane's batches, unless one of those was heavy a short while ago.
	waryUntil    time.Time
	ordinaryPace pace
	sampledAt    time.Time

	// These describe the last batch.
	weighed   bool          // it was chosen by weight
	lane      int           // which it came from
	heavyFor  time.Duration // how long it took, if it was heavy and slow; else 0
	spent     bool          // it was heavy by its work or replies, not just by its size
	otherLane int           // the last lane but the light one that had a turn
}

func newPicker(t timing.Timing) picker {
	maxRest := t.Request * 2 / 5
	return picker{riskyBatch: t.Request * 9 / 50, maxRest: maxRest, crowdedFor: 2 * maxRest, scale: newScale()}
}

// pick moves the next batch from waiting to taken. With readsApart, a batch that needs the log has no
// request that doesn't. If requests wait and none is taken, they are resting until resumeAt.
func (p *picker) pick(waiting, taken []*waiter, now time.Time, readsApart bool) (_, _ []*waiter, resumeAt time.Time) {
	if p.weighed = readsApart || now.Before(p.crowdedUntil) || totalBytes(waiting) > maxBatchBytes; !p.weighed {
		p.lane = unsorted
		taken = append(taken, waiting...)
		clear(waiting)
		return waiting[:0], taken, resumeAt
	}
	p.sort(waiting, now)
	defer p.forgetWaiters()
	p.startRest(now)
	if !p.nextLane(now) {
		return waiting, taken, p.endOfRest()
	}
	l := &p.lanes[p.lane]
	if readsApart {
		first := l.waiting[0].request.Timeless()
		l.waiting = slices.DeleteFunc(l.waiting, func(w *waiter) bool { return w.request.Timeless() != first })
	}
	waited := len(l.waiting)
	taken = l.choose(taken, now)
	l.leftSome = len(taken) < waited
	for _, w := range taken {
		w.picked = true
	}
	return slices.DeleteFunc(waiting, func(w *waiter) bool { return w.picked }), taken, resumeAt
}

func totalBytes(waiters []*waiter) (size int) {
	for _, w := range waiters {
		size += w.request.Size()
	}
	return size
}

func (p *picker) sort(waiting []*waiter, now time.Time) {
	for _, w := range waiting {
		learned, lane := p.scale.weigh(w), heavyLane
		if !w.bulky() {
			lane = laneOf(learned)
		}
		if lane == untriedLane && now.After(p.waryUntil) {
			lane = lightLane
		}
		w.weight, w.picked = max(learned, weight(w.request.Size())/maxBatchBytes), false
		p.lanes[lane].waiting = append(p.lanes[lane].waiting, w)
	}
}

func (p *picker) forgetWaiters() {
	for i := range p.lanes {
		l := &p.lanes[i]
		clear(l.waiting)
		l.waiting = l.waiting[:0]
	}
}

// startRest makes a lane pause after a batch whose commands kept lighter requests waiting. After a risky batch it
// pauses unless the node has nothing else to do: all nodes share one log, and light clients may be on another.
func (p *picker) startRest(now time.Time) {
	l := &p.lanes[p.lane]
	lighterWait := slices.ContainsFunc(p.lanes[:p.lane], func(l lane) bool { return len(l.waiting) > 0 })
	risky := p.heavyFor > p.riskyBatch && (lighterWait || len(l.waiting) > 0)
	if p.lane != lightLane && p.heavyFor > 0 && (risky || p.spent && lighterWait) {
		l.restUntil = now.Add(min(restFactor*p.heavyFor, p.maxRest))
	}
	p.heavyFor, p.spent = 0, false
}

// nextLane moves on to the lane whose turn it is, and reports whether any is ready.
func (p *picker) nextLane(now time.Time) bool {
	lightReady := p.lanes[lightLane].ready(now)
	if p.lane == lightLane || !lightReady {
		for i := range heavyLane {
			if next := (p.otherLane+i)%heavyLane + 1; p.lanes[next].ready(now) {
				p.lane, p.otherLane = next, next
				return true
			}
		}
	}
	if lightReady {
		p.lane = lightLane
	}
	return lightReady
}

func (p *picker) endOfRest() (first time.Time) {
	for _, l := range p.lanes {
		if len(l.waiting) > 0 && (first.IsZero() || l.restUntil.Before(first)) {
			first = l.restUntil
		}
	}
	return first
}

// answered learns from the last batch. spent says whether its entry is known to have used up its budget.
func (p *picker) answered(batch []*waiter, responses []fsm.Response, spent bool, took time.Duration, now time.Time) {
	switch {
	case p.weighed || spent:
		p.scale.learn(batch, responses, spent)
	case took <= slowBatch && now.Sub(p.sampledAt) >= sampleEvery:
		// So that clients which were here first are known to be light when heavy ones come.
		if w := batch[len(batch)/2]; w.request.Size() <= maxSampleBytes {
			p.sampledAt = now
			p.scale.observe(w, weight(len(responses[len(batch)/2].Replies))/entryReplyBytes)
		}
	}
	l := &p.lanes[p.lane]
	if p.weighed {
		l.pace.record(took, now)
	}
	if p.ordinary() {
		p.ordinaryPace.record(took, now)
	}
	// A request leaves the two middle lanes by running. In the others, lighter ones could pass it for ever.
	l.oldestsTurn = !l.oldestsTurn && (spent || l.leftSome) && p.weighed && (p.lane == lightLane || p.lane == heavyLane)
	if spent && p.weighed && p.lane <= untriedLane {
		p.waryUntil = now.Add(p.crowdedFor + p.maxRest)
	}
	p.spent = spent
	p.ended(spent || batch[0].bulky(), took, now)
}

// ordinary reports whether the last batch was meant to hold only light requests.
func (p *picker) ordinary() bool { return !p.weighed || p.lane == lightLane }

// ended notes how long the last batch took, with or without an answer.
func (p *picker) ended(heavy bool, took time.Duration, now time.Time) {
	if heavy || took > slowBatch {
		p.crowdedUntil = now.Add(p.crowdedFor)
	}
	if p.heavyFor = 0; heavy && took > slowBatch {
		p.heavyFor = took
	}
}
