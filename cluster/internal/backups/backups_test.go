package backups

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
	"tally/snapshot"
)

// shelf is a store that all nodes share.
type shelf struct {
	mu      sync.Mutex
	backups map[string][]byte
	puts    []string // who, in order
	drafts  []string
}

// reach is one node's way to the shelf.
type reach struct {
	*shelf
	node  string
	fault func(operation string) error
}

func (r *reach) do(operation string, change func()) error {
	if r.fault != nil {
		if err := r.fault(operation); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	return nil
}

func (r *reach) Put(_ context.Context, name string, _ int64, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return r.do("put", func() { r.backups[name], r.puts = content.Bytes(), append(r.puts, r.node) })
}

func (r *reach) List(context.Context, string) (names []string, err error) {
	err = r.do("list", func() { names = slices.Collect(maps.Keys(r.backups)) })
	return names, err
}

func (r *reach) Remove(_ context.Context, name string) error {
	return r.do("remove", func() { delete(r.backups, name) })
}

func (r *reach) RemoveUnfinished(_ context.Context, _ string, unwanted func(string) bool) error {
	return r.do("tidy", func() { r.drafts = slices.DeleteFunc(r.drafts, unwanted) })
}

func (*reach) Place(name string) string { return "shelf/" + name }

// trio is the nodes a, b and c, of which a leads. They are at level 1, so they have only each other's reports.
type trio struct {
	shelf
	nodes   map[string]*Backups
	reaches map[string]*reach
	ahead   time.Duration // how far the log's time is ahead of the nodes' clocks
}

func newTrio() *trio {
	c := &trio{shelf: shelf{backups: map[string][]byte{}}, nodes: map[string]*Backups{}, reaches: map[string]*reach{}}
	for _, name := range []string{"a", "b", "c"} {
		machine := fsm.New()
		c.reaches[name] = &reach{shelf: &c.shelf, node: name}
		c.nodes[name] = New(Config{
			Plan: Plan{Store: c.reaches[name], Every: time.Hour, Keep: 2}, Machine: machine, Logger: slog.New(slog.DiscardHandler),
			SizeHint: func() int64 { return 0 },
			Snapshot: func(context.Context) (*fsm.Snapshot, error) {
				err := c.tick(machine)
				return machine.Snapshot(), err
			},
		})
	}
	return c
}

func (c *trio) tick(machine *fsm.Machine) error {
	_, err := machine.Apply(machine.Index()+1, fsm.Stamp{TimeMs: time.Now().Add(c.ahead).UnixMilli()}.Entry(fsm.Tick()))
	return err
}

func (c *trio) report(name string, peers []members.Peer) members.Report {
	self := members.Report{NodeID: name, Name: name, ClusterID: "ours", Leader: "a", Serving: true, SteadyMs: time.Now().UnixMilli()}
	c.nodes[name].Describe(&self, peers)
	return self
}

func (c *trio) view(name string) (view members.View) {
	for other := range c.nodes {
		report := c.report(other, nil)
		view.Peers = append(view.Peers, members.Peer{Report: report})
		view.Members = append(view.Members, members.Member{Member: fsm.Member{ID: other}, Report: report})
	}
	view.Self = c.report(name, view.Peers)
	return view
}

// run lets time pass from midnight, 1 January 2000.
func (c *trio) run(t *testing.T, span time.Duration) {
	for name, node := range c.nodes {
		go timing.Every(t.Context(), 10*time.Second, func() { node.TakeIfDue(t.Context(), c.view(name)) })
	}
	time.Sleep(span)
	synctest.Wait()
}

func (c *trio) expect(t *testing.T, puts string, names ...string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.Sort(names)
	if got := slices.Sorted(maps.Keys(c.backups)); !slices.Equal(got, names) || strings.Join(c.puts, "") != puts {
		t.Errorf("%q put, and the store has %q; want %q and %q", c.puts, got, puts, names)
	}
}

func at(hour string) string { return "tally-ours-20000101T" + hour + "0000Z.tally" }

func failing(operation string) func(string) error {
	return func(attempted string) error {
		if attempted == operation {
			return errors.New("the store is down")
		}
		return nil
	}
}

func TestOneFollowerTakesEachIntervalsBackupAndPrunesOnlyItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		others := []string{"tally-theirs-19990101T000000Z.tally", "tally-ours-19990101T000000Z.tally.keep", "tally-ours-1.tally", "19990101T000000Z.tally", at("23")}
		for _, name := range others {
			c.backups[name] = nil
		}
		c.run(t, 3*time.Hour+30*time.Minute)
		c.expect(t, "bbbb", append(others, at("02"), at("03"))...)
		if err := snapshot.Verify(bytes.NewReader(c.backups[at("03")])); err != nil {
			t.Error(err)
		}
		if status := StatusIn(c.view("a"), 0); status.Age != 30*time.Minute || status.Every != time.Hour || status.Last.Place != "shelf/"+at("03") {
			t.Errorf("the leader has %+v", status)
		}
	})
}

func TestTheTurnPassesFromANodeThatFailsOrHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		c.reaches["b"].fault = failing("put")
		c.reaches["c"].fault = func(string) error { <-t.Context().Done(); return t.Context().Err() }
		c.run(t, time.Hour+time.Minute)
		c.expect(t, "aa", at("00"), at("01"))
		if warnings := Warnings(c.view("a")); len(warnings) > 0 {
			t.Errorf("after a good backup: %q", warnings)
		}
	})
}

func TestNothingIsPrunedUntilANewerBackupIsSafe(t *testing.T) {
	for _, operation := range []string{"list", "put", "remove"} {
		synctest.Test(t, func(t *testing.T) {
			c := newTrio()
			names := []string{"tally-ours-19990101T000000Z.tally", "tally-ours-19990102T000000Z.tally", "tally-ours-19990103T000000Z.tally"}
			for _, name := range names {
				c.backups[name] = nil
			}
			for _, reach := range c.reaches {
				reach.fault = failing(operation)
			}
			c.run(t, 30*time.Minute)
			if operation == "remove" {
				c.expect(t, "b", append(names, at("00"))...)
			} else {
				c.expect(t, "", names...)
			}
			if warnings := Warnings(c.view("a")); len(warnings) == 0 || !strings.Contains(warnings[0], "the store is down") {
				t.Errorf("with %s failing, the warnings are %q", operation, warnings)
			}
		})
	}
}

func TestABackupThatNobodyToldOfIsTakenAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		c.backups[at("00")] = nil
		time.Sleep(20 * time.Minute)
		c.run(t, time.Minute)
		c.expect(t, "b", at("00"))
		if err := snapshot.Verify(bytes.NewReader(c.backups[at("00")])); err != nil {
			t.Error(err)
		}
		if view := c.view("a"); StatusIn(view, 0).Age != time.Minute || c.nodes["a"].Unrecorded(view) != nil {
			t.Errorf("the status is %+v, or there is a proposal below level 2", StatusIn(view, 0))
		}
	})
}

func TestANameAloneIsNoGoodBackupAndDisplacesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		const good = "tally-ours-19991231T230000Z.tally"
		c.backups[good], c.backups[at("00")] = nil, nil
		for id, node := range c.nodes {
			node.config.Keep, c.reaches[id].fault = 1, failing("put")
		}
		c.run(t, time.Minute)
		c.expect(t, "", good, at("00"))
		if last := StatusIn(c.view("a"), 0).Last; last.TimeMs != 0 {
			t.Errorf("the last good backup is %+v", last)
		}
	})
}

func TestOldDraftsGoEvenIfNoBackupSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		kept := []string{"tally-theirs-19990101T000000Z.tally", at("00")}
		c.drafts = append([]string{"tally-ours-19990101T000000Z.tally"}, kept...)
		for _, reach := range c.reaches {
			reach.fault = failing("put")
		}
		if c.run(t, time.Minute); !slices.Equal(c.drafts, kept) {
			t.Errorf("the drafts are %q, want %q", c.drafts, kept)
		}
	})
}

func TestDraftsThatStayKeepNoBackupFromBeingTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		c.reaches["b"].fault = failing("tidy")
		c.run(t, time.Minute)
		c.expect(t, "b", at("00"))
		if warnings := Warnings(c.view("a")); len(warnings) != 1 {
			t.Errorf("the warnings are %q", warnings)
		}
	})
}

func TestBackupsGoOnWhileTheLogIsAheadOfTheClocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTrio()
		c.ahead = 10 * time.Hour
		b := c.nodes["b"]
		for range 2 {
			b.TakeIfDue(t.Context(), c.view("b"))
			time.Sleep(time.Hour)
			if err := c.tick(b.config.Machine); err != nil {
				t.Fatal(err)
			}
		}
		c.expect(t, "bb", at("10"), at("11"))
		if age := StatusIn(c.view("b"), b.config.Machine.Stats().ClockMs).Age; age != time.Hour {
			t.Errorf("the age is %s", age)
		}
	})
}

// trickle is a store that takes something every minute, and never all.
type trickle struct{ *reach }

func (trickle) Put(ctx context.Context, _ string, _ int64, write func(io.Writer) error) error {
	for timing.Sleep(ctx, time.Minute) {
		if err := write(io.Discard); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func TestAStoreThatTricklesHasATimeThatGrowsWithTheData(t *testing.T) {
	for size, limit := range map[int64]time.Duration{0: time.Hour, 7200 << 20: 3 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			c := newTrio()
			b, began := c.nodes["b"], time.Now()
			b.config.Store, b.config.SizeHint = trickle{c.reaches["b"]}, func() int64 { return size }
			ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
			defer cancel()
			b.TakeIfDue(ctx, c.view("b"))
			view := c.view("b")
			if took, problem := time.Since(began), view.Self.Backups.Problem; took != limit+maxRest || !strings.Contains(problem, "too slow") || taker(view) != "c" {
				t.Errorf("%d bytes: after %s the problem is %q, and %q has the turn", size, took, problem, taker(view))
			}
		})
	}
}
