package consensus

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"tally/fsm"
)

const (
	// keepExtension marks an entry at which each replica keeps its state for a while.
	keepExtension = "keep"
	keepFor       = 30 * time.Second
	maxKept       = 4
	// entryOverheadBytes is about what the log store adds to an entry.
	entryOverheadBytes = 128
)

// replica is the state machine as raft sees it. It is a BatchingFSM, or raft could take no
// snapshot right after a membership change.
type replica struct {
	machine *fsm.Machine
	fail    func(error)
	broken  atomic.Pointer[error] // once set, nothing more is applied

	// What a restart would have to replay, and what it would load first.
	backlogBytes  atomic.Int64
	backlogTime   atomic.Int64 // a time.Duration
	snapshotBytes atomic.Int64

	mu   sync.Mutex
	kept map[uint64]*fsm.Snapshot // by index
}

func newReplica(machine *fsm.Machine, fail func(error)) *replica {
	return &replica{machine: machine, fail: fail, kept: map[uint64]*fsm.Snapshot{}}
}

func (r *replica) failure() error {
	if err := r.broken.Load(); err != nil {
		return *err
	}
	return nil
}

func (r *replica) breakDown(err error) error {
	r.broken.CompareAndSwap(nil, &err)
	r.fail(err)
	return err
}

func (r *replica) Apply(log *raft.Log) any { return r.ApplyBatch([]*raft.Log{log})[0] }

func (r *replica) ApplyBatch(logs []*raft.Log) []any {
	started := time.Now()
	results := make([]any, len(logs))
	for i, log := range logs {
		if log.Type != raft.LogCommand || r.failure() != nil {
			continue
		}
		result, err := r.apply(log)
		if err != nil {
			_ = r.breakDown(fmt.Errorf("cannot apply log entry %d: %w", log.Index, err))
			continue
		}
		results[i] = result
		r.backlogBytes.Add(int64(len(log.Data)) + entryOverheadBytes)
	}
	r.backlogTime.Add(int64(time.Since(started)))
	return results
}

func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	if err := r.failure(); err != nil {
		return nil, err
	}
	defer r.clearBacklog()
	return &persister{replica: r, snapshot: r.machine.Snapshot()}, nil
}

func (r *replica) Restore(source io.ReadCloser) error {
	counted := &io.LimitedReader{R: source, N: 1 << 62}
	if err := r.machine.Restore(counted); err != nil {
		return r.breakDown(fmt.Errorf("cannot load the snapshot: %w", err))
	}
	r.snapshotBytes.Store(1<<62 - counted.N)
	r.clearBacklog()
	return nil
}

func (r *replica) clearBacklog() {
	r.backlogBytes.Store(0)
	r.backlogTime.Store(0)
}

func (r *replica) apply(log *raft.Log) ([]byte, error) {
	if string(log.Extensions) == keepExtension {
		// Whoever sees the machine at this index must find the state kept.
		r.mu.Lock()
		defer r.mu.Unlock()
		defer r.keep(log.Index)
	}
	return r.machine.Apply(log.Index, log.Data)
}

func (r *replica) keep(index uint64) {
	if len(r.kept) == maxKept {
		oldest := index
		for kept := range r.kept {
			oldest = min(oldest, kept)
		}
		delete(r.kept, oldest)
	}
	r.kept[index] = r.machine.Snapshot()
	time.AfterFunc(keepFor, func() { r.take(index) })
}

func (r *replica) take(index uint64) *fsm.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshot := r.kept[index]
	delete(r.kept, index)
	return snapshot
}

// Kept hands over the state at an entry committed with keep, or nil if this replica doesn't hold it.
func (r *Raft) Kept(index uint64) *fsm.Snapshot { return r.replica.take(index) }
