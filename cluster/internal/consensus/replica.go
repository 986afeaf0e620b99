package consensus

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/members"
	"tally/cluster/internal/store"
	"tally/cluster/internal/store/ledgerdb"
	"tally/fsm"
)

const (
	// keepExtension marks an entry at which each replica keeps its state for a while.
	keepExtension = "keep"
	keepFor       = 30 * time.Second
	maxKept       = 4
)

// replica is the state machine as raft sees it. It is a BatchingFSM, or raft could take no
// snapshot right after a membership change.
type replica struct {
	machine *fsm.Machine
	dir     *store.Dir
	fail    func(error)
	pace    func(sink io.Writer) io.Writer
	worked  func(took time.Duration)

	ledger        atomic.Pointer[ledgerdb.Store] // the machine's
	broken        atomic.Pointer[error]          // once set, nothing more is applied
	configuration atomic.Pointer[members.Configuration]
	applying      atomic.Bool

	mu   sync.Mutex
	kept map[uint64]*fsm.Snapshot // by index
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
	r.applying.Store(true)
	defer r.applying.Store(false)
	results := make([]any, len(logs))
	for i, log := range logs {
		if log.Type == raft.LogConfiguration {
			r.configuration.Store(new(configurationOf(raft.DecodeConfiguration(log.Data), log.Index)))
		} else if r.failure() == nil {
			if result, err := r.apply(log); err != nil {
				_ = r.breakDown(fmt.Errorf("cannot apply log entry %d: %w", log.Index, err))
			} else {
				results[i] = result
			}
		}
	}
	r.worked(time.Since(started))
	return results
}

func configurationOf(configuration raft.Configuration, index uint64) members.Configuration {
	c := members.Configuration{Index: index}
	for _, server := range configuration.Servers {
		if server.Suffrage == raft.Voter {
			c.Voters = append(c.Voters, string(server.ID))
		} else {
			c.NonVoters = append(c.NonVoters, string(server.ID))
		}
	}
	slices.Sort(c.Voters)
	slices.Sort(c.NonVoters)
	return c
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
		r.kept[oldest].Close()
		delete(r.kept, oldest)
	}
	r.kept[index] = r.machine.Snapshot()
	time.AfterFunc(keepFor, func() {
		if unused := r.take(index); unused != nil {
			unused.Close()
		}
	})
}

func (r *replica) take(index uint64) *fsm.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	snapshot := r.kept[index]
	delete(r.kept, index)
	return snapshot
}

// Kept hands over the state at an entry committed with keep, or nil if this replica doesn't hold it.
// The caller closes it.
func (r *Raft) Kept(index uint64) *fsm.Snapshot { return r.replica.take(index) }
