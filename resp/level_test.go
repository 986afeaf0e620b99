package resp

import (
	"testing"
	"time"

	"tally/fsm"
)

const unknownAtomic = "-ERR unknown command 'ATOMIC'..."

// lagging is a backend whose own replica never gets past level 1.
type lagging struct{ Backend }

func (l lagging) Status() Status {
	status := l.Backend.Status()
	status.State.Level, status.State.Users = 1, fsm.Users{}
	return status
}

func lags(s *Server) { s.config.Backend = lagging{s.config.Backend} }

func (n *node) raiseLevel() {
	n.with(func() {
		_, err := n.apply(fsm.RaiseLevel(2))
		must(n.t, err)
	})
}

func TestACommandIsUnknownUntilItsLevelComes(t *testing.T) {
	n := start(t, Config{})
	c := n.dial()
	c.check("INCR n;ATOMIC 2 GETDEL n;INCR n", ":1", unknownAtomic, ":2")
	c.check("MULTI;INCR n;ATOMIC 2 GETDEL n;EXEC", "+OK", "+QUEUED", unknownAtomic, "-EXECABORT...")
	c.check("COMMAND INFO atomic;COMMAND LIST FILTERBY PATTERN atom*", "[nil]", "[]")
	n.takeRequests()
	c.check("NONSENSE;GET", "-ERR unknown command...", "-ERR wrong number...")
	n.raiseLevel()
	c.check("ATOMIC 2 GETDEL n;COMMAND LIST FILTERBY PATTERN atom*", `["2"]`, `["atomic"]`)
	if requests := n.takeRequests(); requests != 1 {
		t.Errorf("%d requests, though the node could know the level", requests)
	}
}

func TestANodeThatLagsAsksForTheLevelOnce(t *testing.T) {
	n := start(t, Config{}, lags)
	n.raiseLevel()
	c := n.dial()
	c.check("INCR n;MULTI;ATOMIC 2 GETDEL n;EXEC", ":1", "+OK", "+QUEUED", `[["1"]]`)
	n.takeRequests()
	n.dial().check("ATOMIC 2 GETDEL n", "[nil]")
	if requests := n.takeRequests(); requests != 1 {
		t.Errorf("%d requests, though the level was known", requests)
	}
}

func TestWithoutAnAnswerTheLevelIsNotGuessed(t *testing.T) {
	n := start(t, Config{RequestTimeout: 50 * time.Millisecond}, lags)
	n.raiseLevel()
	c := n.dial()
	n.with(func() { n.faults = []fault{noQuorum, lostReply} })
	c.check("ATOMIC 2 GETDEL n;INCR n", "-"+errUnknownUnsent, "-"+errBehindFailure)
	n.dial().check("ATOMIC 2 GETDEL n", "-"+errTryAgain)
	n.dial().check("ATOMIC 2 GETDEL n", "[nil]")
}

func TestAStrangerCannotMakeTheNodeAskForTheLevel(t *testing.T) {
	n := start(t, Config{Password: "secret"})
	n.dial().check("ATOMIC 2 GETDEL n", unknownAtomic)
	if requests := n.takeRequests(); requests != 0 {
		t.Errorf("%d requests", requests)
	}
}
