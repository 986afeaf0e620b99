package remedy

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// These tests say what a late, repeated or reordered copy of each of raft's requests does to a node.

func TestALateSnapshotMovesNothingBackward(t *testing.T) {
	for name, commit := range map[string]uint64{"applied": 12, "only stored": 10} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				b := w.start("b", "x", "b", "c")
				grown := appendOf(2, 2, 11, 12, commit)
				grown.Entries[0].Type, grown.Entries[0].Data = raft.LogConfiguration, raft.EncodeConfiguration(votersOf("x", "b", "c", "d", "e"))
				if !b.installs(snapshotOf(2, 10, "x", "b", "c")) || !b.appends(grown) {
					w.Fatal("it did not catch up")
				}
				for _, index := range []uint64{10, 5, 12} {
					if !b.installs(snapshotOf(2, index, "x", "b", "c")) {
						w.Errorf("the snapshot at %d was not drained and answered", index)
					}
				}
				if b.voterCount() != 5 || b.AppliedIndex() != commit || b.LastIndex() != 12 || b.restores.Load() != 1 {
					w.Errorf("%d voters, applied %d of %d, %d restores", b.voterCount(), b.AppliedIndex(), b.LastIndex(), b.restores.Load())
				}
				if b.installs(snapshotOf(1, 3, "x")) || b.installs(snapshotOf(1, 99, "x")) || b.voterCount() != 5 {
					w.Error("it took a deposed leader's snapshot")
				}
			})
		})
	}
}

func TestASnapshotIsJudgedAfterTheRequestsAheadOfIt(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		b.disk.SetSyncDelay(time.Second/4, time.Second/4)
		b.arrivals <- raft.RPC{Command: appendOf(1, 1, 2, 9, 9), RespChan: make(chan raft.RPCResponse, 1)}
		if !b.installs(snapshotOf(1, 5, "x", "b", "c")) || b.restores.Load() != 0 {
			w.Errorf("%d restores", b.restores.Load())
		}
	})
}

func TestASnapshotReplacesAStaleTailWithoutAStop(t *testing.T) {
	for _, tailEnd := range []uint64{10, 14} {
		inWorld(t, func(w *world) {
			b := w.start("b", "x", "b", "c")
			if !b.appends(appendOf(2, 1, 2, tailEnd, 1)) || !b.installs(snapshotOf(3, 10, "x", "b", "c")) {
				w.Fatal("refused")
			}
			time.Sleep(durations.Lease)
			if b.LastIndex() != 10 || b.givesPreVote("c", 4, 2, 99) {
				w.Errorf("with a tail to %d, its log still ends at %d or in term 2", tailEnd, b.LastIndex())
			}
			if !b.appends(appendOf(3, 3, 11, 12, 12)) || b.applied.Load() != 2 || b.failed.Load() {
				w.Errorf("with a tail to %d, it applied %d of 2 entries", tailEnd, b.applied.Load())
			}
		})
	}
}

func TestAnAppendMayReachBackIntoTheSnapshot(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		if !b.installs(snapshotOf(2, 10, "x", "b", "c")) || !b.appends(appendOf(2, 2, 7, 12, 10)) || b.LastIndex() != 12 {
			w.Fatalf("its log ends at %d", b.LastIndex())
		}
		if !b.appends(appendOf(3, 2, 11, 11, 11)) || b.LastIndex() != 11 || b.applied.Load() != 1 {
			w.Errorf("a new leader could not replace all that follows the snapshot")
		}
	})
}

func TestLateRepeatedAndReorderedAppendsChangeNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		for i, step := range []struct {
			request       *raft.AppendEntriesRequest
			taken         bool
			last, applied int64
		}{
			{appendOf(2, 2, 4, 5, 5), false, 1, 0}, // ahead of its turn
			{appendOf(2, 1, 2, 3, 3), true, 3, 2},
			{appendOf(2, 2, 4, 5, 5), true, 5, 4},
			{appendOf(2, 1, 2, 3, 3), true, 5, 4}, // repeated
			{appendOf(3, 2, 6, 6, 5), true, 6, 4},
			{appendOf(2, 2, 6, 8, 8), false, 6, 4}, // from a deposed leader
		} {
			if taken := b.appends(step.request); taken != step.taken || int64(b.LastIndex()) != step.last || b.applied.Load() != step.applied {
				w.Fatalf("step %d: taken %t, %d entries, %d applied", i, taken, b.LastIndex(), b.applied.Load())
			}
		}
	})
}

func TestLateAndRepeatedVotesElectNobodyElse(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		first, again := b.givesVote("x", 2, 1, 1), b.givesVote("x", 2, 1, 1)
		if !first || !again || b.givesVote("c", 2, 1, 1) {
			w.Fatal("one term has one vote, which can be given again")
		}
		b.appends(appendOf(3, 1, 2, 2, 2))
		if b.givesVote("x", 2, 1, 1) || b.givesVote("c", 4, 3, 2) || b.givesPreVote("c", 2, 1, 1) || b.givesPreVote("c", 4, 3, 2) || b.CurrentTerm() != 3 {
			w.Errorf("a follower with a leader voted, or moved to term %d", b.CurrentTerm())
		}
	})
}

func TestALateTimeoutNowDeposesNobody(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		if err := leader.HandOver(w.Context(), followers[0].id); err != nil {
			w.Fatal(err)
		}
		if err := w.leaderAmong(time.Second, followers[0]).HandOver(w.Context(), leader.id); err != nil {
			w.Fatal(err)
		}
		term := w.leaderAmong(time.Second, leader).CurrentTerm()
		time.Sleep(durations.Election)
		for _, sender := range []string{leader.id, followers[1].id} {
			if _, err := gets[raft.TimeoutNowResponse](followers[0], &raft.TimeoutNowRequest{RPCHeader: from(sender)}, nil); !errors.Is(err, errLate) {
				w.Errorf("from %s: %v", sender, err)
			}
		}
		if time.Sleep(durations.Lease); leader.State() != raft.Leader || leader.CurrentTerm() != term {
			w.Error("the leader was deposed")
		}
	})
}

func TestASnapshotThatStopsHalfwayIsCutOff(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		request, _ := snapshotOf(2, 10, "x", "b", "c")
		body, sender := io.Pipe()
		go func() {
			if <-b.dropped == "x" {
				sender.CloseWithError(io.ErrUnexpectedEOF)
			}
		}()
		if _, err := gets[raft.InstallSnapshotResponse](b, request, body); !errors.Is(err, io.ErrUnexpectedEOF) || !b.appends(appendOf(2, 1, 2, 2, 2)) {
			w.Errorf("got %v", err)
		}
	})
}

func TestAFullDiskTakesHeartbeatsAndNoEntries(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		b.full.Store(true)
		if b.appends(appendOf(2, 1, 2, 2, 1)) || b.installs(snapshotOf(2, 10, "x")) || !b.appends(appendOf(2, 0, 1, 0, 0)) || b.LastIndex() != 1 {
			w.Errorf("its log ends at %d", b.LastIndex())
		}
	})
}

func TestRequestsDoNotPileUpBehindAHungDisk(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		b.disk.SetHung(true)
		responses, started := make(chan raft.RPCResponse, 8), time.Now()
		for range cap(responses) {
			b.arrivals <- raft.RPC{Command: appendOf(1, 1, 2, 2, 1), RespChan: responses}
		}
		if err := (<-responses).Error; !errors.Is(err, errBusy) || time.Since(started) > 2*durations.RPC {
			w.Errorf("got %v after %s", err, time.Since(started))
		}
	})
}

type unreadableLog struct{ raft.LogStore }

func (unreadableLog) GetLog(uint64, *raft.Log) error { return errors.New("damaged") }

func TestAFailingStoreCausesNoPanicAndNoHang(t *testing.T) {
	inWorld(t, func(w *world) {
		if _, err := w.tryStart("a", []string{"a"}, func(c *Config) { c.Log = unreadableLog{c.Log} }); !errors.Is(err, ErrStore) {
			w.Errorf("starting gave %v", err)
		}
		b := w.start("b", "x", "b", "c")
		b.disk.SetFailing(true)
		if b.givesVote("x", 2, 1, 1) || !b.failed.Load() {
			w.Error("it voted without storing the term, or reported nothing")
		}
	})
}
