package submit

import (
	"hash/maphash"

	"tally/fsm"
)

const (
	// entryReplyBytes is about what the state machine lets an entry reply before it starts no more steps.
	entryReplyBytes = 4 << 20
	// A request of more than bulkyBytes is heavy whatever it holds.
	bulkyBytes = maxBatchBytes / 2
	// maxTraits bounds each of the two tables of a scale. A full one starts afresh.
	maxTraits = 1 << 14
)

func (w *waiter) bulky() bool { return w.request.Size() > bulkyBytes }

// A scale learns the weights of requests from the results of their batches.
//
// A result doesn't say what each request cost, but it shows where the entry's budget ran out. The chance that
// this happens in a given request is that request's weight. So the scale counts 1 for that request and 0 for
// those before it, and keeps a moving average for each of their traits.
type scale struct {
	seed maphash.Seed
	// Light traits are many and soon forgotten. They are kept apart so as not to push the heavy ones out.
	light, heavy map[uint64]weight
}

func newScale() scale {
	return scale{seed: maphash.MakeSeed(), light: map[uint64]weight{}, heavy: map[uint64]weight{}}
}

func (s *scale) forecast(w *waiter) *forecast {
	if !w.hasForecast && !w.bulky() {
		w.forecast, w.hasForecast = forecastOf(w.request, s.seed), true
	}
	return &w.forecast
}

// weigh gives the weight of a request's work and replies. Its own size is left out.
func (s *scale) weigh(w *waiter) (mean weight) {
	f := s.forecast(w)
	if f.guess == guessNone {
		return 0
	}
	for _, trait := range f.traits {
		known, ok := s.recall(trait)
		if !ok {
			known = f.guess
		}
		mean += known / weight(len(f.traits))
	}
	return mean
}

func (s *scale) recall(trait uint64) (weight, bool) {
	if known, ok := s.heavy[trait]; ok {
		return known, true
	}
	known, ok := s.light[trait]
	return known, ok
}

// learn takes in the responses to a batch. spent says whether the entry used up its budget.
func (s *scale) learn(batch []*waiter, responses []fsm.Response, spent bool) {
	ran, replyBytes := 0, 0
	for ; ran < len(responses) && responses[ran].Ran > 0; ran++ {
		replyBytes += len(responses[ran].Replies)
	}
	// The last goes first, so that others of its kind that ran within the budget count in its favour.
	for i := ran - 1; i >= 0; i-- {
		sample := min(weight(len(responses[i].Replies))/entryReplyBytes, 1)
		if i == ran-1 && spent && replyBytes < entryReplyBytes {
			sample = 1
		}
		s.observe(batch[i], sample)
	}
}

func (s *scale) observe(w *waiter, sample weight) {
	f := s.forecast(w)
	if f.guess == guessNone {
		return
	}
	for _, trait := range f.traits {
		average := sample
		if known, ok := s.recall(trait); ok {
			average = (known + sample) / 2
		}
		into, other := s.light, s.heavy
		if average > lightWeight {
			into, other = other, into
		}
		if len(into) == maxTraits {
			clear(into)
		}
		into[trait] = average
		delete(other, trait)
	}
}
