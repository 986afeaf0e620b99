package submit

import (
	"testing"
	"time"

	"tally/fsm"
)

func TestASlowSpellShutsOutsizedRequestsOutOnlyForAWhile(t *testing.T) {
	var large, small fsm.Request
	large.Add([][]byte{make([]byte, maxBatchBytes)})
	small.Add([][]byte{[]byte("DBSIZE")})
	now := time.Now()
	for age, sent := range map[time.Duration]bool{time.Second: false, 2 * paceLifetime: true} {
		p := picker{outsized: pace{last: 2 * time.Second, before: 2 * time.Second, at: now.Add(-age)}}
		waiting := []*waiter{{request: &large, deadline: now.Add(timeout)}, {request: &small, deadline: now.Add(timeout)}}
		if _, taken := p.pick(waiting, nil, now); taken[0].outsized() != sent {
			t.Errorf("%s after the spell, sent is not %t", age, sent)
		}
	}
}
