package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"tally/cluster/internal/peer"
	"tally/fsm"
)

const (
	// applyWait bounds the wait for this node to apply an entry that the leader has committed.
	applyWait = 10 * time.Second
	applyPoll = 5 * time.Millisecond
	// markAttempts bounds how often Verify starts over for a member that skipped the mark.
	markAttempts = 3
)

// A Digest is one member's answer to Verify.
type Digest struct {
	Name string
	Sum  string // SHA-256 of its state, in hex
	// ConfigurationDiffers means that it has applied other members' latest configuration and holds another.
	ConfigurationDiffers bool
	Err                  error // why there is no Sum
}

// Snapshot returns one point in time that holds every write acknowledged before the call.
func (n *Node) Snapshot(ctx context.Context) (*fsm.Snapshot, error) {
	if _, err := n.catchUp(ctx, false); err != nil {
		return nil, err
	}
	return n.machine.Snapshot(), nil
}

// LocalSnapshot returns this replica as it is, which may be out of date.
func (n *Node) LocalSnapshot() *fsm.Snapshot { return n.machine.Snapshot() }

// Verify has every member hash its state at one log position, while writes go on.
func (n *Node) Verify(ctx context.Context) (index uint64, digests []Digest, err error) {
	for range markAttempts {
		if index, err = n.catchUp(ctx, true); err != nil {
			return 0, nil, err
		}
		var skipped bool
		if digests, skipped = n.collectDigests(ctx, index); !skipped {
			break
		}
	}
	return index, digests, nil
}

func (n *Node) collectDigests(ctx context.Context, index uint64) (digests []Digest, skipped bool) {
	view := n.observer.view()
	digests = make([]Digest, len(view.Members))
	var calls sync.WaitGroup
	for i, member := range view.Members {
		digests[i] = Digest{Name: view.NameOf(member.ID), Err: errors.New("unreachable")}
		if member.Live {
			calls.Go(func() {
				sum, err := n.askDigest(ctx, member.ID, index)
				digests[i].Sum, digests[i].Err = hex.EncodeToString(sum), err
			})
		}
	}
	calls.Wait()
	for _, digest := range digests {
		skipped = skipped || errors.Is(digest.Err, ErrRefused)
	}
	return digests, skipped
}

// askDigest tries again if the connection was broken, as a pooled one is after the member has restarted.
func (n *Node) askDigest(ctx context.Context, memberID string, index uint64) ([]byte, error) {
	payload := binary.AppendUvarint(nil, index)
	sum, err := n.link.Call(ctx, memberID, peer.MethodDigest, payload)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return n.link.Call(ctx, memberID, peer.MethodDigest, payload)
	}
	return sum, err
}

// digest is the handler of peer.MethodDigest.
func (n *Node) digest(ctx context.Context, payload []byte) ([]byte, error) {
	index, _ := binary.Uvarint(payload)
	if err := n.awaitIndex(ctx, index); err != nil {
		return nil, err
	}
	snapshot := n.raft.Kept(index)
	if snapshot == nil {
		return nil, refusal("it got past that position by a snapshot")
	}
	hash := sha256.New()
	if err := snapshot.Write(hash); err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}

// catchUp commits an empty entry and waits until this node has applied it.
// With keep, every member holds on to its state at that entry for a while.
func (n *Node) catchUp(ctx context.Context, keep bool) (uint64, error) {
	var payload []byte
	if keep {
		payload = []byte{1}
	}
	answer, err := n.router.Send(leaderDeadline(ctx), peer.MethodMark, payload)
	if err != nil {
		return 0, err
	}
	index, _ := binary.Uvarint(answer)
	return index, n.awaitIndex(ctx, index)
}

func (n *Node) awaitIndex(ctx context.Context, index uint64) error {
	ctx, cancel := context.WithTimeout(ctx, applyWait)
	defer cancel()
	for n.machine.Index() < index {
		select {
		case <-time.After(applyPoll):
		case <-ctx.Done():
			return fmt.Errorf("it is %d log entries behind", index-n.machine.Index())
		}
	}
	return nil
}
