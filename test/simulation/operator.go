package simulation

import (
	"context"
	"slices"
	"time"

	"tally/cluster"
	"tally/fsm"
	"tally/test/simulation/scenario"
)

const (
	operatorTimeout = 3 * time.Second
	changePatience  = time.Second
)

func (w *world) join(f *fault, m *machine) {
	if !m.inUse && w.clusterID != "" {
		m.inUse, w.askedAt = true, time.Now()
		f.strike()
	}
}

// withdraw removes or demotes a member. Like a careful operator, it keeps enough voters, and
// takes no vote while another is on its way out or belongs to a node that was wiped.
func (w *world) withdraw(f *fault, m *machine) {
	leastVoters := 3
	if w.scenario.Seed%4 == 0 {
		leastVoters = 2
	}
	role, isMember := w.wantedRole(m)
	if !isMember || role == fsm.RoleLeaving || w.hasLostMember() || w.shrinking.Load() {
		return
	}
	if role == fsm.RoleVoter && w.lastingVoters() <= leastVoters || role != fsm.RoleVoter && f.Verb == scenario.Demote {
		return
	}
	change := (*cluster.Node).Demote
	if f.Verb == scenario.Remove {
		change, w.dismissed[m.status.ID] = (*cluster.Node).Remove, true
	}
	w.shrinking.Store(true)
	w.ask(f, m, change, func() { w.shrinking.Store(false) })
}

func (w *world) promote(f *fault, m *machine) {
	if role, isMember := w.wantedRole(m); isMember && role == fsm.RoleNonVoter && !w.hasLostMember() {
		w.ask(f, m, (*cluster.Node).Promote, func() {})
	}
}

func (w *world) transfer(f *fault, m *machine) {
	if m != w.leader && slices.Contains(w.committed.Voters, m.status.ID) {
		w.ask(f, m, (*cluster.Node).TransferLeader, func() {})
	}
}

// ask asks some node for a change to a member, beside the schedule. The change counts if it is accepted.
func (w *world) ask(f *fault, m *machine, change func(*cluster.Node, context.Context, string) error, done func()) {
	serving := w.shuffled(w.where(func(other *machine) bool { return other.running() && other.status.Serving }))
	if len(serving) == 0 {
		done()
		return
	}
	w.askedAt = time.Now()
	node, id := serving[0].node(), m.status.ID
	go func() {
		defer done()
		ctx, cancel := context.WithTimeout(context.Background(), operatorTimeout)
		defer cancel()
		if err := change(node, ctx, id); err != nil {
			w.journal.note("%s %s through %s: %v", f.Verb, m, serving[0], err)
		} else {
			f.strike()
		}
	}()
}

// awaitChange returns before a new configuration can have travelled from the leader to another node.
func (w *world) awaitChange() {
	leader := w.leader
	if w.proposer = nil; leader == nil || time.Since(w.askedAt) > changePatience {
		return
	}
	for deadline := time.Now().Add(changePatience); time.Now().Before(deadline) && leader.running() && !w.over(); {
		if s := leader.node().Status(); s.Role != "leader" {
			return
		} else if !slices.Equal(s.LatestConfiguration.Voters, s.Configuration.Voters) {
			w.proposer = leader
			return
		}
		w.await(max(w.scenario.Latency, time.Millisecond/2), func() bool { return false })
	}
}

func (w *world) wantedRole(m *machine) (role fsm.Role, isMember bool) {
	at := slices.IndexFunc(w.members, func(member cluster.MemberStatus) bool { return member.ID == m.status.ID })
	if at < 0 {
		return role, false
	}
	return w.members[at].WantedRole, true
}

// lastingVoters counts the voters that are meant to stay so.
func (w *world) lastingVoters() (count int) {
	for _, member := range w.members {
		if member.WantedRole == fsm.RoleVoter && slices.Contains(w.committed.Voters, member.ID) {
			count++
		}
	}
	return count
}

// changeUnderWay reports whether a member has yet to reach the role that it is meant to have.
func (w *world) changeUnderWay() bool {
	return w.shrinking.Load() || slices.ContainsFunc(w.members, func(member cluster.MemberStatus) bool {
		votes := slices.Contains(w.committed.Voters, member.ID)
		return member.WantedRole == fsm.RoleLeaving || votes != (member.WantedRole == fsm.RoleVoter)
	})
}

// hasLostMember reports whether the cluster still counts on a node whose disk is gone, or may soon be.
func (w *world) hasLostMember() bool {
	return slices.ContainsFunc(slices.Concat(w.committed.Voters, w.committed.NonVoters), w.isLost) ||
		slices.ContainsFunc(w.inUse(), func(m *machine) bool { return m.damaged() || m.mayBeNew.Load() })
}
