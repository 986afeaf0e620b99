package simulation

import (
	"cmp"
	"reflect"
	"time"

	"github.com/zeebo/xxh3"

	"tally/cluster"
	"tally/fsm"
)

// compareEvery spaces out the comparisons of states, each of which reads all the data twice.
const compareEvery = time.Second

// invariants holds what the checks remember. They name a fault sooner than the clients' history does.
type invariants struct {
	leaders        map[uint64]string                // by term
	configurations map[uint64]cluster.Configuration // by index
	states         map[uint64]state                 // by index, since the last comparison
	comparedAt     time.Time
	recentVoters   map[string]recentVoters // by votersKey
}

type state struct {
	of       *machine
	snapshot *fsm.Snapshot
}

func newInvariants() invariants {
	return invariants{
		leaders: map[uint64]string{}, configurations: map[uint64]cluster.Configuration{},
		states: map[uint64]state{}, recentVoters: map[string]recentVoters{},
	}
}

// checkProgress requires that nothing moves backward. Only the term must outlast a restart, which replays the log.
func (w *world) checkProgress(m *machine, before cluster.Status) {
	now, p := m.status, m.process.Load()
	if w.noteRepair(m, before) {
		return
	}
	if m.observed != p {
		before.AppliedIndex, before.Configuration.Index = 0, 0
	}
	switch before.AppliedIndex = max(before.AppliedIndex, p.applied.Load()); {
	case before.ID != "" && now.ID != before.ID:
		w.violate("%s has changed its ID", m)
	case now.Term < before.Term:
		w.violate("%s moved backward, from term %d to %d", m, before.Term, now.Term)
	case now.AppliedIndex < before.AppliedIndex:
		w.violate("%s moved backward, from applied index %d to %d", m, before.AppliedIndex, now.AppliedIndex)
	case now.Configuration.Index < before.Configuration.Index:
		w.violate("%s moved backward, from configuration %d to %d", m, before.Configuration.Index, now.Configuration.Index)
	}
}

// checkAgreement requires one cluster, one leader for a term, and one configuration for an index.
func (w *world) checkAgreement(m *machine) {
	s := m.status
	if w.clusterID = cmp.Or(w.clusterID, s.ClusterID); s.ClusterID != "" && s.ClusterID != w.clusterID {
		w.violate("%s is in another cluster than the rest", m)
	}
	if s.Role == "leader" {
		if w.leaders[s.Term] = cmp.Or(w.leaders[s.Term], s.ID); w.leaders[s.Term] != s.ID {
			w.violate("term %d has two leaders, %v", s.Term, w.names([]string{w.leaders[s.Term], s.ID}))
		}
	}
	if index := s.Configuration.Index; index > 0 {
		if known, seen := w.configurations[index]; seen && !reflect.DeepEqual(known, s.Configuration) {
			w.violate("configuration %d is %+v on %s, and was %+v", index, s.Configuration, m, known)
		}
		w.configurations[index] = s.Configuration
	}
}

// compareStates requires equal states at equal indexes. It keeps states until it meets two replicas at one index.
func (w *world) compareStates(running []*machine) {
	if time.Since(w.comparedAt) < compareEvery {
		return
	}
	compared := false
	for _, m := range w.shuffled(running) {
		current := state{m, m.node().LocalSnapshot()}
		index := current.snapshot.Index()
		other, met := w.states[index]
		compared = met && other.of != m && index > 0 && w.requireEqual(other, current)
		if w.states[index] = current; met {
			other.snapshot.Close()
		}
		if compared {
			w.comparedAt = time.Now()
			break
		}
	}
	for index, kept := range w.states {
		if compared || index+keptIndexes < w.membersIndex {
			kept.snapshot.Close()
			delete(w.states, index)
		}
	}
}

// keptIndexes is how far behind a replica may be, and still be compared with what another has held.
const keptIndexes = 64

// requireEqual reports whether it could compare the states. A ledger can't be read once its process has ended.
func (w *world) requireEqual(a, b state) bool {
	hashes := [2]*xxh3.Hasher{xxh3.New(), xxh3.New()}
	if a.snapshot.Write(hashes[0]) != nil || b.snapshot.Write(hashes[1]) != nil {
		return false
	}
	if w.journal.countComparison(); hashes[0].Sum64() != hashes[1].Sum64() {
		w.violate("%s and %s hold different states at index %d", a.of, b.of, a.snapshot.Index())
	}
	return true
}
