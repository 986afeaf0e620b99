package simulation

import (
	"slices"
	"strings"
	"time"

	"tally/cluster"
)

// knowledge is what the director has learnt of the cluster from the statuses of all its nodes.
type knowledge struct {
	clusterID    string
	leader       *machine // of the highest term so far, even if it is down by now
	leaderTerm   uint64
	members      []cluster.MemberStatus // as the node that has applied the most lists them
	membersIndex uint64
	committed    cluster.Configuration

	wasCommitted map[string]bool      // by votersKey
	latest       map[string]latest    // by node ID
	dismissed    map[string]bool      // the IDs that an operator has asked to remove
	lostAt       map[string]time.Time // when each ID's disk was wiped
	lostMajority bool                 // so the cluster is not expected to serve again
}

// latest is the newest configuration in one node's log. Status gives no index for it.
type latest struct {
	voters    []string
	seenAfter uint64 // the index of the committed configuration when it first showed
}

func newKnowledge() knowledge {
	return knowledge{wasCommitted: map[string]bool{}, latest: map[string]latest{}, dismissed: map[string]bool{}, lostAt: map[string]time.Time{}}
}

func votersKey(voters []string) string { return strings.Join(voters, ",") }

func (k *knowledge) isLost(id string) bool { return !k.lostAt[id].IsZero() }

func (w *world) learn(running []*machine) {
	for _, m := range running {
		s := m.status
		if s.Configuration.Index > w.committed.Index {
			w.committed, w.wasCommitted[votersKey(s.Configuration.Voters)] = s.Configuration, true
			w.journal.note("configuration %d has the voters %v", s.Configuration.Index, w.names(s.Configuration.Voters))
		}
		if s.AppliedIndex >= w.membersIndex {
			w.members, w.membersIndex = s.Members, s.AppliedIndex
		}
	}
	for _, m := range running {
		s := m.status
		if !slices.Equal(s.LatestConfiguration.Voters, w.latest[s.ID].voters) {
			w.latest[s.ID] = latest{s.LatestConfiguration.Voters, w.committed.Index}
		}
		if s.Role == "leader" && s.Term > w.leaderTerm {
			if w.leader != nil && w.changeUnderWay() {
				w.journal.countEvent(electionDuringChange)
			}
			w.leader, w.leaderTerm = m, s.Term
		}
	}
}

// voterSets returns the voters of the committed configuration, and of each newer one in a live node's log.
// One that was committed in the past is older, unless it has appeared anew since the last commit.
func (w *world) voterSets() [][]string {
	sets := [][]string{w.committed.Voters}
	for _, m := range w.where((*machine).alive) {
		l := w.latest[m.status.ID]
		if len(l.voters) > 0 && (l.seenAfter == w.committed.Index || !w.wasCommitted[votersKey(l.voters)]) {
			sets = append(sets, l.voters)
		}
	}
	return sets
}

// machineOf returns nil if no machine is known to hold that node.
func (w *world) machineOf(id string) *machine {
	if at := slices.IndexFunc(w.machines, func(m *machine) bool { return m.status.ID == id }); at >= 0 {
		return w.machines[at]
	}
	return nil
}

func (w *world) names(ids []string) (names []string) {
	for _, id := range ids {
		if m := w.machineOf(id); m != nil {
			id = m.name
		}
		names = append(names, id)
	}
	return names
}

func quorum(voters int) int { return voters/2 + 1 }
