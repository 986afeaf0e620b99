package rig

import (
	"errors"
	"fmt"
	"sync"

	"tally/internal/client"
)

// Counts says what became of the INCRs sent to one node.
type Counts struct {
	Acknowledged int64
	Refused      int64 // error replies other than UNKNOWN: not applied
	Unknown      int64 // UNKNOWN replies: perhaps applied
	Open         int64 // unanswered when their connection broke: perhaps applied
	LastError    error
}

// Failed returns how many requests got an error or lost their connection.
func (c Counts) Failed() int64 { return c.Refused + c.Unknown + c.Open }

// ledger records the INCRs of one counter that started at 0.
type ledger struct {
	mu        sync.Mutex
	counts    map[string]Counts // by node name
	replies   map[int64]string  // which node gave each reply
	highest   int64
	violation error // the first
}

func newLedger() *ledger {
	return &ledger{counts: map[string]Counts{}, replies: map[int64]string{}}
}

// floor returns the highest reply so far. An INCR sent afterwards must beat it.
func (l *ledger) floor() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.highest
}

func (l *ledger) of(node string) Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts[node]
}

func (l *ledger) acknowledge(node string, reply, floor int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts[node]
	counts.Acknowledged++
	l.counts[node] = counts
	switch other, repeated := l.replies[reply]; {
	case l.violation != nil:
	case repeated:
		l.violation = fmt.Errorf("two INCRs got the reply %d, through %s and %s", reply, other, node)
	case reply <= floor:
		l.violation = fmt.Errorf("%s replied %d to an INCR sent after %d was acknowledged", node, reply, floor)
	}
	l.replies[reply] = node
	l.highest = max(l.highest, reply)
}

// fail records an error and reports whether the connection is still usable.
func (l *ledger) fail(node string, err error) (usable bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := l.counts[node]
	refusal, usable := errors.AsType[client.Error](err)
	switch {
	case !usable:
		counts.Open++
	case refusal.Code() == "UNKNOWN":
		counts.Unknown++
	default:
		counts.Refused++
	}
	counts.LastError = err
	l.counts[node] = counts
	return usable
}

// audit checks the counter's final value against all that was recorded.
func (l *ledger) audit(total int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var acknowledged, doubtful int64
	for _, counts := range l.counts {
		acknowledged += counts.Acknowledged
		doubtful += counts.Unknown + counts.Open
	}
	switch {
	case l.violation != nil:
		return l.violation
	case acknowledged == 0:
		return fmt.Errorf("no INCR was acknowledged: %+v", l.counts)
	case total < l.highest:
		return fmt.Errorf("the total is %d, but %d was acknowledged", total, l.highest)
	case total > acknowledged+doubtful:
		return fmt.Errorf("the total is %d, above %d acknowledged and %d in doubt", total, acknowledged, doubtful)
	}
	return nil
}
