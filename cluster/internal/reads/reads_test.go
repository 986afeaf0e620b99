package reads

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/timing"
	"tally/fsm"
)

// A pair is a follower's Reader, and the leader's machine. The test says when each applies the log.
type pair struct {
	*Reader
	t                *testing.T
	leader, follower *fsm.Machine
	log              [][]byte
	failure          error
	stop             context.CancelFunc
}

func withPair(t *testing.T, test func(p *pair)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		p := &pair{t: t, leader: fsm.New(), follower: fsm.New(), stop: stop}
		p.Reader = New(ctx, Config{Machine: p.follower, Execute: p.execute, Fail: func(err error) { p.failure = err }, Timing: timing.Default()})
		p.log = [][]byte{fsm.Registration{Member: fsm.Member{ID: "a", Level: fsm.Level, Boot: 1}, Origin: 1}.Encode(), fsm.RaiseLevel(2)}
		p.commit("JOURNAL CREATE j u:", p.leader, p.follower)
		test(p)
	})
}

// execute fails a request that would need the log.
func (p *pair) execute(request *fsm.Request, _ time.Time) (fsm.Response, error) {
	encoded, ok := p.leader.Read(fsm.Batch{Requests: []*fsm.Request{request}}.Encode(), 0)
	result, err := fsm.DecodeResult(encoded)
	if !ok || !request.Timeless() || err != nil {
		p.t.Error("the leader can't answer from memory")
		return fsm.Response{}, fsm.ErrNotApplied
	}
	return result.Responses[0], nil
}

func words(command string) (args [][]byte) {
	for word := range strings.FieldsSeq(command) {
		args = append(args, []byte(word))
	}
	return args
}

func (p *pair) commit(command string, appliedBy ...*fsm.Machine) {
	request := &fsm.Request{Admin: true}
	request.Add(words(command))
	p.log = append(p.log, fsm.Batch{Origin: 1, Sequence: uint64(len(p.log)), Requests: []*fsm.Request{request}, Level: 2}.Encode())
	for _, m := range appliedBy {
		p.applyAll(m)
	}
}

func (p *pair) applyAll(m *fsm.Machine) {
	for index := m.Index(); index < uint64(len(p.log)); index++ {
		if _, err := m.Apply(index+1, fsm.Stamp{TimeMs: 1000}.Entry(p.log[index])); err != nil {
			p.t.Fatal(err)
		}
	}
}

func inASecond() time.Time { return time.Now().Add(time.Second) }

func readNothing(*fsm.View) error { return nil }

// waitsFor checks that a call fails for as long as a machine lags, and succeeds once it has caught up.
func (p *pair) waitsFor(lagging *fsm.Machine, call func() error) {
	if err := call(); !errors.Is(err, fsm.ErrNotApplied) {
		p.t.Errorf("got %v while a replica lags", err)
	}
	done := make(chan error)
	go func() { done <- call() }()
	synctest.Wait()
	p.applyAll(lagging)
	if err := <-done; err != nil {
		p.t.Error(err)
	}
}

func TestCatchUpWaitsForWhatTheLeaderHasApplied(t *testing.T) {
	withPair(t, func(p *pair) {
		p.commit("INCR u:a", p.leader)
		p.waitsFor(p.follower, func() error { return p.CatchUp(inASecond()) })
	})
}

func TestAReadShowsNothingThatTheLeaderHasYetToApply(t *testing.T) {
	withPair(t, func(p *pair) {
		p.commit("INCR u:a", p.follower)
		p.waitsFor(p.leader, func() error { return p.Read(inASecond(), readNothing) })
	})
}

func TestSlowReadsHaveALimitAndHoldUpNoWrite(t *testing.T) {
	withPair(t, func(p *pair) {
		var reads sync.WaitGroup
		for range maxViews {
			reads.Go(func() {
				if err := p.Read(inASecond(), func(*fsm.View) error { time.Sleep(time.Minute); return nil }); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		p.commit("INCR u:a", p.leader, p.follower)
		if err := p.Read(inASecond(), readNothing); !errors.Is(err, errBusy) {
			t.Errorf("one read too many got %v", err)
		}
		reads.Wait()
	})
}

func TestAReadErrorStopsTheNode(t *testing.T) {
	withPair(t, func(p *pair) {
		damage := errors.New("bad checksum")
		if err := p.Read(inASecond(), func(*fsm.View) error { return damage }); err == nil || !errors.Is(p.failure, damage) {
			t.Errorf("the read gave %v, and the node failed with %v", err, p.failure)
		}
	})
}

func (p *pair) journalEnd() fsm.JournalEnd {
	read, _ := fsm.ParseJournalRead(words("XREAD BLOCK 0 STREAMS j $"), fsm.Reader{})
	err := p.Read(inASecond(), func(view *fsm.View) error {
		_, err := read.Answer(view, nil, func(int) bool { return true })
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return read.Awaited()[0]
}

func TestFollowersWakeForTheirJournalAndForAStop(t *testing.T) {
	withPair(t, func(p *pair) {
		woken := make(chan struct{}, 4)
		listen := func() (stop func()) { return p.AfterChange(p.journalEnd(), func() { woken <- struct{}{} }) }
		expect := func(wakes int, after string) {
			if synctest.Wait(); len(woken) != wakes {
				t.Errorf("%d wakes after %s, want %d", len(woken), after, wakes)
			}
		}
		stops := []func(){listen(), listen()}
		listen()()
		p.commit("INCR other", p.leader, p.follower)
		expect(0, "a write to another key")
		p.commit("INCR u:a", p.leader, p.follower)
		expect(2, "a record")
		stops = append(stops, listen())
		p.stop()
		expect(3, "the node has stopped")
		for _, stop := range stops {
			stop()
		}
		if len(p.lookouts) > 0 {
			t.Errorf("%d lookouts are left", len(p.lookouts))
		}
	})
}
