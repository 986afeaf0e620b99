// Package marks finds one position in the log for a backup or a comparison of replicas. A mark is an empty entry.
package marks

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"tally/cluster/internal/link"
	"tally/cluster/internal/submit"
	"tally/cluster/internal/timing"
	"tally/fsm"
)

// applyWait bounds the wait for this node to apply an entry that the leader has committed.
const applyWait = 10 * time.Second

// Marks commits marks through the leader, and hashes this replica at one.
type Marks struct {
	Router  *submit.Router
	Caller  submit.Caller
	Machine *fsm.Machine
	Kept    func(index uint64) *fsm.Snapshot // the state at a mark, or nil if this replica doesn't hold it
	Accept  func(bytes int64) error          // whether this node takes entries
	Hashing *Hashing
	Timing  timing.Timing
}

// CatchUp waits until this node has applied all that was committed before the call.
func (m Marks) CatchUp(ctx context.Context) (index uint64, err error) { return m.mark(ctx, nil) }

// Keep is CatchUp, and has every member hold on to its state at that index for a while.
func (m Marks) Keep(ctx context.Context) (index uint64, err error) { return m.mark(ctx, []byte{1}) }

func (m Marks) mark(ctx context.Context, keep []byte) (uint64, error) {
	if err := m.Accept(0); err != nil {
		return 0, fmt.Errorf("%w; ask another node", err)
	}
	answer, err := m.Router.Ask(ctx, m.Timing.Step, link.MethodMark, keep)
	if err != nil {
		return 0, err
	}
	index, _ := binary.Uvarint(answer)
	return index, m.await(ctx, index)
}

func (m Marks) await(ctx context.Context, index uint64) error {
	if !m.Timing.Await(ctx, applyWait, func() bool { return m.Machine.Index() >= index }) {
		return fmt.Errorf("it is %d log entries behind", index-min(index, m.Machine.Index()))
	}
	return nil
}

// Digest asks a member for the SHA-256 of its state at an index that Keep gave.
func (m Marks) Digest(ctx context.Context, memberID string, index uint64) ([]byte, error) {
	return m.Caller.Call(ctx, memberID, link.MethodDigest, binary.AppendUvarint(nil, index))
}

// HandleDigest is the handler of link.MethodDigest.
func (m Marks) HandleDigest(ctx context.Context, payload []byte) ([]byte, error) {
	index, _ := binary.Uvarint(payload)
	if err := m.await(ctx, index); err != nil {
		return nil, err
	}
	snapshot := m.Kept(index)
	if snapshot == nil {
		return nil, link.Refusal("it got past that position by a snapshot")
	}
	defer snapshot.Close()
	digest := &digest{Hash: sha256.New(), ctx: ctx, hashing: m.Hashing}
	defer func() { m.Hashing.bytes.Add(-digest.bytes) }()
	if err := snapshot.Write(digest); err != nil {
		return nil, err
	}
	return digest.Sum(nil), nil
}
