package submit

import (
	"testing"
	"time"

	"tally/cluster/internal/timing"
)

func TestASlowSpellShutsOldRequestsOutOnlyForAWhile(t *testing.T) {
	large, now := requestOf("SET k "+padding(maxBatchBytes)), time.Now()
	for age, sent := range map[time.Duration]bool{time.Second: false, 2 * paceLifetime: true} {
		p := newPicker(timing.Default())
		p.lanes[heavyLane].pace = pace{last: time.Second, before: time.Second, at: now.Add(-age)}
		old := &waiter{request: large, deadline: now.Add(time.Second)}
		waiting := []*waiter{old, {request: large, deadline: now.Add(timeout)}}
		if _, taken, _ := p.pick(waiting, nil, now, false); (taken[0] == old) != sent {
			t.Errorf("%s after the spell, sent is not %t", age, sent)
		}
	}
}

func TestACalmPickTakesAllInOrderAndWeighsNothing(t *testing.T) {
	p := newPicker(timing.Default())
	script, incr := &waiter{request: requestOf("EVAL while 0")}, &waiter{request: requestOf("INCR n")}
	waiting, taken := make([]*waiter, 0, 2), make([]*waiter, 0, 2)
	allocations := testing.AllocsPerRun(10, func() {
		waiting, taken, _ = p.pick(append(waiting, script, incr), taken[:0], time.Now(), false)
	})
	if len(taken) != 2 || taken[0] != script || script.hasForecast || allocations > 0 {
		t.Errorf("took %d, weighed is %t, %v allocations", len(taken), script.hasForecast, allocations)
	}
}

func TestTheFirstGuessAtACommand(t *testing.T) {
	for command, want := range map[string]weight{
		"INCR n": guessNone, "set k v EX 5": guessNone, "ONCE id EX 5 HINCRBY h f 1": guessNone, "MULTI INCR n;EXPIRE n 5": guessNone,
		"NOSUCH": guessNone, "ONCE id EX": guessNone, "SET": guessNone,
		"GET k": guessData, "SET k v Get": guessData, "DBSIZE": guessData, "EVAL return 0": guessData, "EVALSHA abc 0": guessCachedScript,
		"KEYS *": guessLoop, "ONCE id EVAL while 0": guessLoop, "MULTI GET k;EVAL_RO repeat 0;GET k": guessLoop,
	} {
		if got := forecastOf(requestOf(command), newScale().seed).guess; got != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}

func TestTheScaleIsBoundedAndLightTraitsPushNoHeavyOneOut(t *testing.T) {
	s := newScale()
	s.observe(&waiter{request: requestOf("GET huge")}, 1)
	for i := range 2 * maxTraits {
		s.observe(&waiter{request: fromPort(1, requestOf("GET "+numbered(i)))}, 0)
	}
	if got := s.weigh(&waiter{request: requestOf("GET huge")}); laneOf(got) != heavyLane || len(s.light) > maxTraits {
		t.Errorf("it weighs %v, among %d light traits", got, len(s.light))
	}
}
