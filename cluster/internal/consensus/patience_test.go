package consensus

import (
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"tally/cluster/internal/peer"
)

// pair is a leader's transport, whose heartbeat has just reached a follower's.
type pair struct {
	leader, follower *transport
	leaderLink       *peer.Link
	stalled          atomic.Bool
}

func newPair(t *testing.T) *pair {
	p := new(pair)
	followerLink, followerAddr := listen(t, "follower")
	p.leaderLink, _ = listen(t, "leader")
	p.leaderLink.Locate("follower", followerAddr)
	p.leader = newTransport(t.Context(), p.leaderLink, hclog.NewNullLogger(), p.stalled.Load)
	p.follower = newTransport(t.Context(), followerLink, hclog.NewNullLogger(), func() bool { return false })
	t.Cleanup(func() { _, _ = p.leader.Close(), p.follower.Close() })
	go func() {
		rpc := <-p.follower.Consumer()
		rpc.Respond(new(raft.AppendEntriesResponse), nil)
	}()
	if err := p.heartbeat(); err != nil {
		t.Fatal(err)
	}
	return p
}

func listen(t *testing.T, nodeID string) (link *peer.Link, addr string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	link = peer.NewLink(listener, nodeID, peer.Keys{}, slog.New(slog.DiscardHandler))
	link.Enter("cluster")
	return link, listener.Addr().String()
}

func (p *pair) heartbeat() error {
	request := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ID: []byte("leader")}, Term: 1}
	return p.leader.AppendEntries("follower", "follower", request, new(raft.AppendEntriesResponse))
}

// patient asks for a pre-vote as if the heartbeat were fresh, so that only the connection decides.
func (p *pair) patient() bool {
	p.follower.leader.heard(p.follower.leader.last.Load().leaderID)
	return errors.Is(p.follower.RequestPreVote("other", "other", new(raft.RequestPreVoteRequest), new(raft.RequestPreVoteResponse)), errPatient)
}

func TestAFollowerHasNoPatienceWithALeaderThatIsGoneOrStalled(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *pair){
		"gone": func(_ *testing.T, p *pair) { _ = p.leaderLink.Close() },
		"stalled": func(t *testing.T, p *pair) {
			if p.stalled.Store(true); !errors.Is(p.heartbeat(), errStalled) {
				t.Error("a stalled leader sent a heartbeat")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t)
			if !p.patient() {
				t.Fatal("it campaigns against a leader that is connected")
			}
			lose(t, p)
			for deadline := time.Now().Add(10 * time.Second); p.patient(); time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("it still waits for the leader")
				}
			}
		})
	}
}

func TestPatienceWithASilentLeaderEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := leaderWatch{connected: func(string) bool { return true }}
		if w.mayBeSlow() {
			t.Error("it waits for a leader that it never had")
		}
		w.heard("leader")
		started := time.Now()
		for w.mayBeSlow() {
			time.Sleep(time.Millisecond)
		}
		if waited := time.Since(started); waited != followerPatience {
			t.Errorf("waited %s", waited)
		}
	})
}
