package resp

import (
	"slices"
	"testing"
	"time"

	"tally/fsm"
)

// withoutGetDel stands for a level 1 that lacks one of level 2's commands.
type withoutGetDel struct{ *fsm.Rules }

const unknownGetDel = "-ERR unknown command 'GETDEL'"

func (w withoutGetDel) Check(args [][]byte) (*fsm.Command, string) {
	if is(args[0], "getdel") {
		return nil, unknownGetDel[1:]
	}
	return w.Rules.Check(args)
}

func (w withoutGetDel) Commands() []*fsm.Command {
	return slices.DeleteFunc(w.Rules.Commands(), func(row *fsm.Command) bool { return row.Name() == "getdel" })
}

// lagging is a backend whose own replica never gets past level 1.
type lagging struct{ Backend }

func (l lagging) Status() Status {
	status := l.Backend.Status()
	status.State.Level = 1
	return status
}

func lacksGetDel(s *Server) { s.levels.tables[0] = withoutGetDel{fsm.RulesAt(1)} }

func lags(s *Server) { s.config.Backend = lagging{s.config.Backend} }

func (n *node) raiseLevel() {
	n.with(func() {
		_, err := n.apply(fsm.RaiseLevel(2))
		must(n.t, err)
	})
}

func TestACommandIsUnknownUntilItsLevelComes(t *testing.T) {
	n := start(t, Config{}, lacksGetDel)
	c := n.dial()
	c.check("INCR n;GETDEL n;INCR n", ":1", unknownGetDel, ":2")
	c.check("MULTI;INCR n;GETDEL n;EXEC", "+OK", "+QUEUED", unknownGetDel, "-EXECABORT...")
	c.check("COMMAND INFO getdel;COMMAND LIST FILTERBY PATTERN getd*", "[nil]", "[]")
	n.takeRequests()
	c.check("NONSENSE;GET", "-ERR unknown command...", "-ERR wrong number...")
	n.raiseLevel()
	c.check("GETDEL n;COMMAND LIST FILTERBY PATTERN getd*", `"2"`, `["getdel"]`)
	if requests := n.takeRequests(); requests != 1 {
		t.Errorf("%d requests, though the node could know the level", requests)
	}
}

func TestANodeThatLagsAsksForTheLevelOnce(t *testing.T) {
	n := start(t, Config{}, lacksGetDel, lags)
	n.raiseLevel()
	c := n.dial()
	c.check("INCR n;MULTI;GETDEL n;EXEC", ":1", "+OK", "+QUEUED", `["1"]`)
	n.takeRequests()
	n.dial().check("GETDEL n", "nil")
	if requests := n.takeRequests(); requests != 1 {
		t.Errorf("%d requests, though the level was known", requests)
	}
}

func TestWithoutAnAnswerTheLevelIsNotGuessed(t *testing.T) {
	n := start(t, Config{RequestTimeout: 50 * time.Millisecond}, lacksGetDel, lags)
	n.raiseLevel()
	c := n.dial()
	n.with(func() { n.faults = []fault{noQuorum, lostReply} })
	c.check("GETDEL n;INCR n", "-"+errUnknownUnsent, "-"+errBehindFailure)
	n.dial().check("GETDEL n", "-"+errTryAgain)
	n.dial().check("GETDEL n", "nil")
}

func TestAStrangerCannotMakeTheNodeAskForTheLevel(t *testing.T) {
	n := start(t, Config{Password: "secret"}, lacksGetDel)
	n.dial().check("GETDEL n", unknownGetDel)
	if requests := n.takeRequests(); requests != 0 {
		t.Errorf("%d requests", requests)
	}
}
