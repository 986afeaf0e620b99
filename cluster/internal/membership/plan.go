package membership

import (
	"errors"
	"fmt"
	"slices"

	"tally/cluster/internal/members"
	"tally/fsm"
)

// A step is a kind of action, worded for the log.
type step string

const (
	stepNone        step = ""
	stepAddNonVoter step = "adding a non-voter"
	stepPromote     step = "promoting a member that has caught up"
	stepDemote      step = "demoting a member"
	stepRemove      step = "removing a member"
	stepForget      step = "ending a removed member's registration"
	stepReplace     step = "retiring an unreachable member whose name a new node has"
	stepInherit     step = "keeping a non-voter's replacement a non-voter"
	stepHandOver    step = "handing over leadership"
	stepMend        step = "committing the configuration again, for a member that holds an older one"
	stepEndWatches  step = "ending the watches of an unreachable member"
	stepRaiseLevel  step = "raising the feature level"
)

// An action is one step that the leader takes.
type action struct {
	step   step
	member members.Member
}

// plan is the leader's view, from which its next action follows.
type plan struct {
	members.View
	abandoned []members.Member // those that hold watches and have long been silent
	// unestablished means that the leader has yet to commit in its term, so its member table may be out of date.
	unestablished bool
}

// next returns the leader's next step towards the wanted roles.
func (p plan) next() action {
	if heir, ok := p.successor(p.reachesMoreRoom); ok {
		return action{stepHandOver, heir}
	} else if p.unestablished {
		return action{}
	}
	if self, _ := p.Find(p.Self.NodeID); self.Suffrage != members.Voter || self.SetBack || self.Report.DiskLow {
		if heir, ok := p.successor(canLead); ok {
			return action{stepHandOver, heir}
		} else if self.SetBack {
			return action{} // it would build on the wrong configuration
		}
	}
	for i := range p.Members {
		if next := p.nextFor(i); next.step != stepNone {
			return next
		}
	}
	switch {
	case p.CommonLevel() > p.Level:
		return action{step: stepRaiseLevel}
	case len(p.abandoned) > 0:
		return action{stepEndWatches, p.abandoned[0]}
	}
	return action{}
}

func (p plan) nextFor(i int) action {
	member := p.Members[i]
	leaving := member.Role == fsm.RoleLeaving
	switch {
	case !member.Registered:
	case member.SetBack && member.CaughtUp && member.Suffrage != members.Absent:
		return action{stepMend, member}
	case member.Suffrage == members.Voter && member.Role != fsm.RoleVoter:
		return p.withdrawVote(member)
	case member.ID == p.Self.NodeID:
	case leaving && member.Suffrage == members.NonVoter:
		return action{stepRemove, member}
	case leaving:
		return action{stepForget, member}
	case member.Suffrage == members.Absent && member.Live:
		return action{stepAddNonVoter, member}
	case member.Suffrage == members.NonVoter && member.Healthy():
		return p.admit(i)
	}
	return action{}
}

func (p plan) withdrawVote(member members.Member) action {
	switch {
	case p.canSpare(member) != nil:
		return action{}
	case member.ID == p.Self.NodeID:
		if heir, ok := p.successor(canLead); ok {
			return action{stepHandOver, heir}
		}
		return action{}
	case member.Role == fsm.RoleLeaving:
		return action{stepRemove, member}
	}
	return action{stepDemote, member}
}

// admit promotes a non-voter that has caught up, once the member that it replaces is out.
// In the other order the quorum would for a while count a node that is known to be dead.
func (p plan) admit(i int) action {
	member := p.Members[i]
	for j, old := range p.Members {
		// A founder that died before it registered has no name to match, so any newcomer replaces it.
		// Left in, its unknown feature level would hold the cluster's down.
		replaced := j < i && old.Name == member.Name || !old.Registered && !old.Live
		switch {
		case !replaced:
		case !old.Gone || old.Role == fsm.RoleLeaving || !old.Registered && p.canSpare(old) != nil:
			return action{}
		case !old.Registered:
			return action{stepRemove, old}
		case old.Role == fsm.RoleNonVoter && member.Role == fsm.RoleVoter:
			return action{stepInherit, member}
		default:
			return action{stepReplace, old}
		}
	}
	if member.Role == fsm.RoleVoter {
		return action{stepPromote, member}
	}
	return action{}
}

// canSpare says why the cluster would have no working quorum without the member's vote,
// counting as gone the votes that are already on their way out.
func (p plan) canSpare(member members.Member) error {
	stays := func(other members.Member) bool { return other.ID != member.ID && other.Role == fsm.RoleVoter }
	voters := p.Voters(stays)
	// While the cluster refuses growing writes, those that are short of disk do their part.
	working := p.Voters(func(other members.Member) bool {
		return stays(other) && (other.Healthy() || other.CaughtUp && p.Verdict.RefusesWrites)
	})
	switch {
	case member.Suffrage != members.Voter:
		return nil
	case voters == 0:
		return errors.New("it is the last voter, and there would be no quorum")
	case working < members.Quorum(voters):
		return fmt.Errorf("only %d of the %d remaining voters would be reachable and caught up, and a quorum needs %d", working, voters, members.Quorum(voters))
	}
	return nil
}

// reachesMoreRoom reports whether a member reaches a quorum of voters with room on their disks, where the leader doesn't.
func (p plan) reachesMoreRoom(heir members.Member) bool {
	quorum := members.Quorum(p.Voters(members.Any))
	if !p.Verdict.RefusesWrites || p.Voters(hasRoom) >= quorum || !mayLead(heir) {
		return false
	}
	return quorum <= p.Voters(func(other members.Member) bool {
		reached := other.ID == heir.ID || slices.Contains(heir.Report.ReachesRoom, other.ID)
		// The heir's report may still list one that has just failed.
		return reached && (hasRoom(other) || other.Gone && !other.Refusing)
	})
}

func hasRoom(m members.Member) bool { return m.Live && !m.Report.DiskLow }

// successor picks a voter that is fit to lead in the leader's place: the master, which saves its clients a hop, or the one that is furthest ahead.
func (p plan) successor(fit func(members.Member) bool) (best members.Member, ok bool) {
	for _, member := range p.Members {
		better := !ok || member.ID == p.Self.Master.ID || best.ID != p.Self.Master.ID && member.Report.Index > best.Report.Index
		if member.ID != p.Self.NodeID && fit(member) && better {
			best, ok = member, true
		}
	}
	return best, ok
}

// canLead is mayLead for a member that has shown that it keeps up.
func canLead(m members.Member) bool { return mayLead(m) && m.CaughtUp }

func mayLead(m members.Member) bool {
	return m.Suffrage == members.Voter && m.Role == fsm.RoleVoter && hasRoom(m) && !m.SetBack && !m.Report.Stopping()
}
