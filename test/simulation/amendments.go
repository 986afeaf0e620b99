package simulation

import (
	"errors"
	"fmt"

	"tally/internal/client"
)

const (
	amendedPrefix = "amended-"
	// amendmentRecorded is counted for each acknowledged AMEND that was found in its journal.
	amendmentRecorded = "amendment-recorded"
)

// An amender writes through a sealed prefix. It also starts, trims and drops a journal that nobody follows,
// on which the replicas must agree.
type amender struct {
	sealed bool
	sent   []amendment
}

// An amendment must leave from least to most records.
type amendment struct {
	reason      string
	least, most int
}

func (a *amender) step(f *follower) {
	switch {
	case !a.sealed:
		_, err := f.send([]string{"SEALPREFIX", amendedPrefix})
		a.sealed = err == nil
	case f.random.IntN(4) > 0:
		a.amend(f)
	case f.random.IntN(8) > 0:
		_, _ = f.send([]string{"JOURNAL", "CREATE", "brief", "counter-", "KEEP", fmt.Sprint(1 + f.random.IntN(3))})
	default:
		_, _ = f.send([]string{"JOURNAL", "DROP", "brief"}, []string{"PING"}) // it may be missing
	}
}

func (a *amender) amend(f *follower) {
	sent, key := amendment{reason: fmt.Sprint("correction-", len(a.sent))}, fmt.Sprint(amendedPrefix, f.random.IntN(3))
	command := []string{"ONCE", sent.reason, "AMEND", sent.reason, "ATOMIC", "4", "HINCRBY", key, "calls", "5", "3", "DECRBY", key + ":credit", "5"}
	if f.random.IntN(4) == 0 {
		_, _ = f.send(append(command, "2", "INCR", "not-journaled"), []string{"PING"})
		a.sent = append(a.sent, sent)
		return
	}
	_, err := f.send(command)
	switch refusal, _ := errors.AsType[client.Error](err); {
	case err == nil:
		sent.least, sent.most = 2, 2
	case refusal.Code() == "" || refusal.Code() == "UNKNOWN":
		sent.most = 2
	}
	a.sent = append(a.sent, sent)
}

// check is for a follower that has reached the journal's end.
func (a *amender) check(f *follower) {
	for _, sent := range a.sent {
		switch count := f.reasons[sent.reason]; {
		case count != sent.least && count != sent.most:
			f.w.violate("a journal doesn't explain its keys: it has %d records of %+v", count, sent)
		case sent.least > 0:
			f.w.journal.countEvent(amendmentRecorded)
		}
	}
	a.sent = nil
}
