package remedy

import (
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func ids(nodes []*node) (all []string) {
	for _, n := range nodes {
		all = append(all, n.id)
	}
	return all
}

// repeat runs a test in several worlds, as raft's timeouts are random.
func repeat(t *testing.T, test func(w *world)) {
	for i := 0; i < 10 && !t.Failed(); i++ {
		inWorld(t, test)
	}
}

func (w *world) keepsLeading(leader *node, during func()) {
	w.Helper()
	term := leader.CurrentTerm()
	during()
	if time.Sleep(durations.Lease); leader.State() != raft.Leader || leader.CurrentTerm() != term {
		w.Errorf("the leader of term %d is a %s in term %d", term, leader.State(), leader.CurrentTerm())
	}
}

func TestAShortPauseCausesNoElectionEvenBesideARestartedFollower(t *testing.T) {
	repeat(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		w.keepsLeading(leader, func() {
			w.setCut(true, leader.id, ids(followers)...)
			followers[0].kill()
			w.start(followers[0].id)
			// A voter waits for SilentLeader less PreVote, and the gaps between heartbeats at both ends count too.
			time.Sleep(durations.SilentLeader - durations.PreVote - 4*durations.Round)
			w.setCut(false, leader.id, ids(followers)...)
		})
	})
}

func TestOneBrokenLinkCausesNoElection(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		w.keepsLeading(leader, func() {
			w.setCut(true, leader.id, followers[0].id)
			time.Sleep(durations.Round)
			w.locked(func() { delete(w.open, [2]string{leader.id, followers[0].id}) })
			followers[0].hangUps <- struct{}{}
			time.Sleep(5 * durations.Lease)
		})
	})
}

func TestALostLeaderIsReplacedInOneTerm(t *testing.T) {
	for name, c := range map[string]struct {
		lose  func(w *world, leader *node, followers []*node)
		limit time.Duration
	}{
		"killed":  {func(_ *world, leader *node, _ []*node) { leader.kill() }, durations.PreVote},
		"silent":  {func(w *world, leader *node, others []*node) { w.setCut(true, leader.id, ids(others)...) }, durations.SilentLeader + durations.Election},
		"stalled": {func(_ *world, leader *node, _ []*node) { leader.stalled.Store(true) }, 5 * durations.Election},
	} {
		for _, founders := range [][]string{{"a", "b", "c"}, {"a", "b", "c", "d", "e"}} {
			t.Run(name, func(t *testing.T) {
				// Once in 800 times, four that give a silent leader up together share the pre-votes out twice.
				late, grace := 0, time.Duration(0)
				if name == "silent" && len(founders) == 5 {
					grace = 2 * durations.Election
				}
				repeat(t, func(w *world) {
					leader, followers := w.cluster(founders...)
					term, lost := leader.CurrentTerm(), time.Now()
					c.lose(w, leader, followers)
					if got := w.leaderAmong(c.limit+grace, followers...).CurrentTerm(); got != term+1 {
						w.Errorf("term %d follows term %d", got, term)
					}
					if time.Since(lost) > c.limit {
						late++
					}
				})
				if late > 1 {
					t.Errorf("%d elections took longer than %s", late, c.limit)
				}
			})
		}
	}
}

func TestALeaderThatStepsDownHangsUp(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c", "d", "e")
		w.setCut(true, leader.id, ids(followers[1:])...)
		w.within(2*durations.Lease, "it steps down", func() bool { return leader.State() != raft.Leader })
		if (wire{node: followers[0]}).Connected(leader.id) {
			w.Error("its last follower would wait for it")
		}
	})
}

func TestAVoterThatTheQuorumNeedsGetsASnapshotThatOutlastsTheLease(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.start("a", "a", "b", "c")
		if !a.installs(snapshotOf(2, 10, "a", "b", "c")) {
			w.Fatal("refused")
		}
		b := w.start("b", "a", "b", "c")
		w.within(5*durations.Lease, "the two commit", func() bool { return b.CommitIndex() > 10 })
	})
}

func TestAVoterWithAnOutdatedConfigurationVotes(t *testing.T) {
	inWorld(t, func(w *world) {
		a, followers := w.cluster("a", "b", "c")
		b, c, d := followers[0], followers[1], w.start("d")
		b.kill()
		for _, change := range []func() raft.IndexFuture{
			func() raft.IndexFuture { return a.AddVoter("d", "d", 0, 0) },
			func() raft.IndexFuture { return a.RemoveServer(raft.ServerID(c.id), 0, 0) },
		} {
			if err := change().Error(); err != nil {
				w.Fatal(err)
			}
		}
		c.kill()
		a.kill()
		w.start(b.id)
		w.leaderAmong(durations.Request, d)
	})
}

func TestARemovedNodeDisturbsNobody(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		followers[0].kill()
		if err := leader.RemoveServer(raft.ServerID(followers[0].id), 0, 0).Error(); err != nil {
			w.Fatal(err)
		}
		w.keepsLeading(leader, func() {
			time.Sleep(durations.Election)
			w.start(followers[0].id)
			time.Sleep(5 * durations.Lease)
		})
	})
}

func TestANodeWhoseDemotionNeverCommittedCampaigns(t *testing.T) {
	inWorld(t, func(w *world) {
		a, followers := w.cluster("a", "b", "c", "d")
		w.setCut(true, a.id, ids(followers[1:])...)
		a.DemoteVoter(raft.ServerID(followers[0].id), 0, 0)
		w.within(time.Second, "it has the entry", func() bool { return followers[0].voterCount() == 3 })
		a.kill()
		w.leaderAmong(3*durations.Lease, followers[1:]...)
	})
}

func TestANodeWithoutAVoteCampaignsFromAnOldTerm(t *testing.T) {
	inWorld(t, func(w *world) {
		a, followers := w.cluster("a", "b", "c", "d")
		// Raft tells a node of its removal only if no append to it is under way. None is, just after the last one.
		a.Apply(nil, 0)
		time.Sleep(10 * latency)
		w.setCut(true, a.id, ids(followers[1:])...)
		a.RemoveServer(raft.ServerID(followers[0].id), 0, 0)
		w.within(time.Second, "it has the entry", func() bool { return followers[0].voterCount() == 3 })
		a.kill()
		for _, voter := range followers[1:] {
			voter.givesVote(a.id, a.CurrentTerm()+3, 0, 0)
		}
		w.leaderAmong(3*durations.Lease, followers...)
	})
}

func TestAFollowerThatIsBackCatchesUpAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		followers[0].kill()
		if err := leader.Apply(make([]byte, 3*maxAppendBytes), 0).Error(); err != nil {
			w.Fatal(err)
		}
		time.Sleep(30 * time.Second)
		back := w.start(followers[0].id)
		w.within(durations.Election, "it has applied the entry", func() bool { return back.applied.Load() == 1 })
	})
}

func TestHandOversThatFailLeaveTheLeaderWorking(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		w.setCut(true, leader.id, followers[0].id)
		for range 3 {
			if leader.HandOver(w.Context(), followers[0].id) == nil {
				w.Fatal("it handed over to a node that it can't reach")
			}
		}
		if err := leader.Apply(nil, time.Second).Error(); err != nil {
			w.Error(err)
		}
	})
}

// restartedPeer fails as the connections in a pool do after the peer has restarted.
type restartedPeer struct {
	Transport
	dead, handlers int
}

func (p *restartedPeer) SetHeartbeatHandler(func(raft.RPC)) { p.handlers++ }

func (p *restartedPeer) RequestVote(raft.ServerID, raft.ServerAddress, *raft.RequestVoteRequest, *raft.RequestVoteResponse) error {
	if p.dead--; p.dead >= 0 {
		return io.EOF
	}
	return nil
}

func TestAVoteGetsPastDeadConnections(t *testing.T) {
	if err := (deadConns{&restartedPeer{dead: pooledConns}}).RequestVote("b", "b", nil, nil); err != nil {
		t.Error(err)
	}
}

func TestHeartbeatsStayOnTheMainLoop(t *testing.T) {
	inner := new(restartedPeer)
	if (racingHeartbeat{Transport: inner}).SetHeartbeatHandler(func(raft.RPC) {}); inner.handlers > 0 {
		t.Error("the transport would handle heartbeats itself")
	}
}

func TestAVoterWhoseLeaderIsDeadVotesForAnyCandidate(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("x").kill()
		b := w.start("b", "x", "b", "c")
		if b.appends(appendOf(2, 1, 2, 2, 2)); !b.givesPreVote("c", 3, 2, 2) || !b.givesVote("c", 3, 2, 2) {
			w.Error("it stands by a leader whose port refuses")
		}
	})
}

func TestACandidateThatWasSentASnapshotStillVotes(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c")
		b.appends(appendOf(2, 1, 2, 2, 2))
		w.within(durations.Lease, "it campaigns", func() bool { return b.State() == raft.Candidate })
		if !b.installs(snapshotOf(2, 10, "x", "b", "c")) {
			w.Fatal("refused")
		}
		if !b.givesPreVote("c", 3, 2, 11) || !b.givesVote("c", 3, 2, 11) {
			w.Error("it stands by the snapshot's sender")
		}
	})
}

func TestAFollowerThatHasRoomAgainSoonGetsItsSnapshot(t *testing.T) {
	for range 5 {
		inWorld(t, func(w *world) {
			a, c := w.start("a", "a", "b", "c"), w.start("c", "a", "b", "c")
			if !a.installs(snapshotOf(2, 10, "a", "b", "c")) || !c.installs(snapshotOf(2, 10, "a", "b", "c")) {
				w.Fatal("refused")
			}
			var full atomic.Bool
			full.Store(true)
			request, _ := snapshotOf(2, 10)
			b, _ := w.tryStart("b", []string{"a", "b", "c"}, func(c *Config) {
				c.Accept = func(bytes int64) error {
					if full.Load() && bytes == request.Size {
						return io.ErrShortWrite
					}
					return nil
				}
			})
			time.Sleep(time.Minute)
			full.Store(false)
			w.within(3*durations.Lease, "it has the snapshot", func() bool { return b.restores.Load() > 0 })
		})
	}
}

func TestALeaderWhoseEntriesAreLostIsReplaced(t *testing.T) {
	for _, entryBytes := range []int{0, 30 * slowLinkBytesPerSecond} {
		inWorld(t, func(w *world) {
			leader, followers := w.cluster("a", "b", "c")
			leader.losesEntries.Store(true)
			leader.Apply(make([]byte, entryBytes), 0)
			w.leaderAmong(2*durations.Request, followers...)
		})
	}
}

func TestAFollowerThatIsBackGetsTimeForALargeEntry(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		w.keepsLeading(leader, func() {
			w.setCut(true, followers[0].id, leader.id, followers[1].id)
			leader.Apply(make([]byte, 32*slowLinkBytesPerSecond), 0)
			time.Sleep(3 * durations.Stall)
			leader.slowLink.Store(true)
			w.setCut(false, followers[0].id, leader.id)
			time.Sleep(durations.Stall / 2)
			followers[1].kill()
			w.within(time.Minute, "it has applied the entry", func() bool { return followers[0].applied.Load() == 1 })
		})
	})
}

func TestAFollowerThatRefusesEntriesCostsTheLeaderNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		w.keepsLeading(leader, func() {
			followers[0].full.Store(true)
			followers[1].full.Store(true)
			leader.Apply(nil, 0)
			time.Sleep(5 * durations.Lease)
		})
	})
}

func TestAPreVoteGoesToOneCandidateAtATime(t *testing.T) {
	inWorld(t, func(w *world) {
		b := w.start("b", "x", "b", "c", "d", "e")
		if !b.givesPreVote("d", 2, 1, 1) || b.givesPreVote("e", 2, 1, 1) {
			w.Error("it stands by two candidates, or by none")
		}
		if time.Sleep(durations.PreVote); !b.givesPreVote("e", 2, 1, 1) {
			w.Error("it stands by the first for too long")
		}
	})
}

func TestACandidateThatCannotWinDoesNotKeepThePreVotes(t *testing.T) {
	repeat(t, func(w *world) {
		leader, followers := w.cluster("a", "b", "c")
		term := leader.CurrentTerm()
		leader.kill()
		for _, voter := range followers {
			go func() {
				for voter.ctx.Err() == nil {
					voter.givesPreVote("hopeless", term+1, term, 1000)
					time.Sleep(latency)
				}
			}()
		}
		w.leaderAmong(2*durations.Lease, followers...)
	})
}

// The two with the shortest logs need four votes of six by their configuration, and can't get them. The one that can win needs both of theirs.
func TestVotersTwoConfigurationsBehindElectTheLongestLog(t *testing.T) {
	repeat(t, func(w *world) {
		a, followers := w.cluster("a", "b", "c", "d", "e", "f")
		behind, demoted, removed, longest := followers[:2], followers[2], followers[3], followers[4]
		w.setCut(true, a.id, ids(behind)...)
		if err := a.DemoteVoter(raft.ServerID(demoted.id), 0, 0).Error(); err != nil {
			w.Fatal(err)
		}
		a.RemoveServer(raft.ServerID(removed.id), 0, 0)
		w.within(time.Second, "both have the entry", func() bool { return removed.voterCount() == 4 && longest.voterCount() == 4 })
		w.setCut(true, a.id, removed.id)
		a.Apply(nil, 0)
		w.within(time.Second, "one log is the longest", func() bool { return longest.LastIndex() > removed.LastIndex() })
		w.setCut(true, a.id, ids(followers)...)
		w.setCut(true, demoted.id, ids(followers)...)
		w.leaderAmong(3*durations.Lease, followers...)
	})
}
