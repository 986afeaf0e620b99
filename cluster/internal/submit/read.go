package submit

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
)

// confirmationTimeout is how long a read waits for one voter before it tries the next.
const confirmationTimeout = 100 * time.Millisecond

// A ReadConfirmation is the word of the node that sends a batch of reads: its term as of after they all arrived.
type ReadConfirmation struct {
	NodeID string
	Term   uint64
}

func (w ReadConfirmation) encode(batch []byte) []byte {
	out := make([]byte, 0, 9+len(w.NodeID)+len(batch))
	out = append(binary.BigEndian.AppendUint64(out, w.Term), byte(len(w.NodeID)))
	return append(append(out, w.NodeID...), batch...)
}

func decodeRead(payload []byte) (w ReadConfirmation, batch []byte, ok bool) {
	if len(payload) < 9 || len(payload) < 9+int(payload[8]) {
		return w, nil, false
	}
	end := 9 + int(payload[8])
	return ReadConfirmation{Term: binary.BigEndian.Uint64(payload), NodeID: string(payload[9:end])}, payload[end:], true
}

// Read is the handler of link.MethodRead. It answers from memory if it can prove that this is
// linearizable, and otherwise commits the batch like any other.
//
// Every reply, to reads too, comes from the state of an established leader. So this node's state holds
// all that any client has seen, unless a later leader was elected before the reads arrived; and none
// was, if a quorum of voters is still in this term afterwards. Raft's VerifyLeader doesn't show that:
// it credits answers to earlier requests, and counts non-voters.
func (l *Leader) Read(ctx context.Context, payload []byte) ([]byte, error) {
	sender, batch, ok := decodeRead(payload)
	if !ok {
		return nil, fmt.Errorf("%w: malformed read", link.ErrRefused)
	}
	term, established := l.term()
	if !established {
		return nil, link.ErrNotLeading
	}
	if l.confirm(ctx, term, sender) {
		if result, ok := l.config.Machine.Read(batch, l.config.Clock.NowMs()); ok && l.config.Raft.Leads(term) {
			return result, nil
		}
	}
	return l.Propose(ctx, batch)
}

// Term is the handler of link.MethodTerm.
func (l *Leader) Term(context.Context, []byte) ([]byte, error) {
	return binary.AppendUvarint(nil, l.config.Raft.Term()), nil
}

// confirm reports whether a quorum of voters has seen no term past the given one.
func (l *Leader) confirm(ctx context.Context, term uint64, sender ReadConfirmation) bool {
	voters := l.config.Raft.LatestConfiguration().Voters
	vouches := func(id string) bool { return id == l.config.NodeID || id == sender.NodeID && sender.Term <= term }
	missing := members.Quorum(len(voters))
	for _, id := range voters {
		if vouches(id) {
			missing--
		}
	}
	first := int(l.favored.Load())
	for i := 0; i < len(voters) && missing > 0; i++ {
		at := (first + i) % len(voters)
		if vouches(voters[at]) || !l.config.Live(voters[at]) {
			continue
		}
		if l.stillIn(ctx, voters[at], term) {
			missing--
		} else {
			l.favored.Store(uint32(at + 1))
		}
	}
	return missing <= 0
}

func (l *Leader) stillIn(ctx context.Context, voterID string, term uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, confirmationTimeout)
	defer cancel()
	answer, err := l.config.Caller.Call(ctx, voterID, link.MethodTerm, nil)
	theirs, n := binary.Uvarint(answer)
	return err == nil && n > 0 && theirs <= term
}
