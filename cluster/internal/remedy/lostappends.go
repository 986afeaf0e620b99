package remedy

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/members"
)

// slowLinkBytesPerSecond gives a large append longer, as if the network were this slow.
const slowLinkBytesPerSecond = 16 << 10

var errResigned = errors.New("withheld: this leader's entries don't reach a quorum")

// lostAppends silences a leader whose heartbeats are answered while its entries are not, as on a path that drops
// large packets. Raft would go on leading without a commit, and keep a majority that can talk from electing another.
type lostAppends struct {
	Transport
	*shared
	conns *hangUp

	mu       sync.Mutex
	term     uint64
	waits    map[string]*unanswered // by node ID, in that term
	resigned bool                   // for the rest of that term
}

// unanswered is the time from a request until the peer answers it, or a later attempt.
type unanswered struct {
	lastHeartbeat time.Time
	allowed       time.Duration
	heard         time.Duration // the part of it in which heartbeats were answered, so that a stall doesn't count
}

func (t *lostAppends) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	send := func() error { return t.Transport.AppendEntries(id, to, request, response) }
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0; !heartbeat {
		return t.track(string(id), request.Term, int64(dataBytes(request.Entries)), &response.Term, send)
	}
	if !t.inTerm(request.Term, func() {}) {
		return errResigned
	}
	err := send()
	if err == nil && t.resigns(string(id), request.Term) {
		t.Logger.Warn("giving up leadership: heartbeats reach the other voters, and entries don't; check the network's MTU", "event", "appends-lost")
		t.conns.endConns() // or its followers would wait for it
	}
	return err
}

// InstallSnapshot gets no time for its size: a peer that is receiving a snapshot answers no heartbeat.
func (t *lostAppends) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.track(string(id), request.Term, 0, &response.Term, func() error { return t.Transport.InstallSnapshot(id, to, request, response, data) })
}

// track sends a request. A refusal is an answer too, and has a term.
func (t *lostAppends) track(id string, term uint64, bytes int64, answerTerm *uint64, send func() error) error {
	begin := func() {
		if t.waits[id] == nil {
			t.waits[id] = &unanswered{lastHeartbeat: time.Now()}
		}
		w := t.waits[id]
		w.allowed = t.Timing.Stall
		if w.heard <= t.Timing.Stall { // a slow link fails no attempt, so after that long of failures size is no excuse
			w.allowed += time.Duration(bytes/slowLinkBytesPerSecond) * time.Second
		}
	}
	if !t.inTerm(term, begin) {
		return errResigned
	}
	*answerTerm = 0
	err := send()
	if err == nil || *answerTerm != 0 {
		t.inTerm(term, func() { delete(t.waits, id) })
	}
	return err
}

// inTerm runs a job under the lock, and reports whether it did: only while this node speaks as that term's leader.
func (t *lostAppends) inTerm(term uint64, job func()) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if term > t.term {
		t.term, t.waits, t.resigned = term, map[string]*unanswered{}, false
	}
	if term < t.term || t.resigned {
		return false
	}
	job()
	return true
}

// resigns notes an answered heartbeat. It reports whether that peer's entries are lost, and the other voters are no quorum.
func (t *lostAppends) resigns(id string, term uint64) (resigned bool) {
	t.inTerm(term, func() {
		w := t.waits[id]
		if w == nil {
			return
		}
		w.heard, w.lastHeartbeat = w.heard+min(time.Since(w.lastHeartbeat), t.Timing.Election/3), time.Now()
		if w.heard <= w.allowed {
			return
		}
		voters, answering := t.voters(), 0
		for _, voter := range voters {
			if other := t.waits[voter]; other == nil || other.heard <= other.allowed && time.Since(other.lastHeartbeat) <= t.Timing.Stall {
				answering++
			}
		}
		t.resigned = answering < members.Quorum(len(voters))
		resigned = t.resigned
	})
	return resigned
}
