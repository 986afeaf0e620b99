package members

import (
	"cmp"
	"errors"
	"fmt"

	"tally/fsm"
)

// A Seat is a node's place in raft's configuration.
type Seat int

// The seats.
const (
	SeatNone Seat = iota
	SeatNonVoter
	SeatVoter
)

// A Member joins what the member table, raft and the probes say of one node.
type Member struct {
	fsm.Member      // only ID is set unless Registered
	Registered bool // a founder has a seat before it registers
	Seat       Seat
	Live       bool   // it answers probes
	Gone       bool   // it has not answered for longer than a restart takes
	Report     Report // empty unless Live
}

// A View is the cluster as one node sees it.
type View struct {
	Leader  string
	Level   int
	Members []Member // in order of registration
}

// A Step is a kind of Action.
type Step string

// The steps, worded for the log.
const (
	StepNone       Step = ""
	StepSeat       Step = "adding a non-voter"
	StepPromote    Step = "promoting a member that has caught up"
	StepDemote     Step = "demoting a member"
	StepUnseat     Step = "removing a member"
	StepForget     Step = "ending a removed member's registration"
	StepReplace    Step = "retiring an unreachable member whose name a new node has"
	StepInherit    Step = "keeping a non-voter's replacement a non-voter"
	StepHandOver   Step = "handing over leadership"
	StepRaiseLevel Step = "raising the feature level"
)

// An Action is one step that the leader takes.
type Action struct {
	Step   Step
	Member Member
	Level  int
}

// Next returns the leader's next step towards the wanted roles.
func (v View) Next() Action {
	level := 0
	for i, member := range v.Members {
		if action := v.nextFor(i); action.Step != StepNone {
			return action
		}
		if i == 0 || member.Level < level {
			level = member.Level
		}
	}
	if level > v.Level {
		return Action{Step: StepRaiseLevel, Level: level}
	}
	return Action{}
}

func (v View) nextFor(i int) Action {
	member := v.Members[i]
	leaving := member.Role == fsm.RoleLeaving
	switch {
	case !member.Registered:
	case member.Seat == SeatVoter && member.Role != fsm.RoleVoter:
		return v.withdrawVote(member)
	case leaving && member.Seat == SeatNonVoter:
		return Action{Step: StepUnseat, Member: member}
	case leaving:
		return Action{Step: StepForget, Member: member}
	case member.Seat == SeatNone && member.Live:
		return Action{Step: StepSeat, Member: member}
	case member.Seat == SeatNonVoter && member.Report.CaughtUp:
		return v.admit(i)
	}
	return Action{}
}

func (v View) withdrawVote(member Member) Action {
	switch {
	case v.CanSpare(member) != nil:
		return Action{}
	case member.ID == v.Leader:
		if successor, ok := v.Successor(); ok {
			return Action{Step: StepHandOver, Member: successor}
		}
		return Action{}
	case member.Role == fsm.RoleLeaving:
		return Action{Step: StepUnseat, Member: member}
	}
	return Action{Step: StepDemote, Member: member}
}

// admit promotes a non-voter that has caught up, once the member that it replaces is out.
// In the other order the quorum would for a while count a node that is known to be dead.
func (v View) admit(i int) Action {
	member := v.Members[i]
	for j, old := range v.Members {
		switch {
		case !old.Registered && old.Gone:
			// A founder that died before it registered has no name to match.
			return Action{Step: StepUnseat, Member: old}
		case j >= i || old.Name != member.Name:
		case !old.Gone || old.Role == fsm.RoleLeaving:
			return Action{}
		case old.Role == fsm.RoleNonVoter && member.Role == fsm.RoleVoter:
			return Action{Step: StepInherit, Member: member}
		default:
			return Action{Step: StepReplace, Member: old}
		}
	}
	if member.Role == fsm.RoleVoter {
		return Action{Step: StepPromote, Member: member}
	}
	return Action{}
}

// CanSpare says why the cluster would have no live quorum without the member's vote,
// counting as gone the votes that are already on their way out.
func (v View) CanSpare(member Member) error {
	voters, live := v.count(func(other Member) bool { return other.ID != member.ID && other.Role == fsm.RoleVoter })
	switch {
	case member.Seat != SeatVoter:
		return nil
	case voters == 0:
		return errors.New("it is the last voter, and there would be no quorum")
	case live < Quorum(voters):
		return fmt.Errorf("only %d of the %d remaining voters would be reachable, and a quorum needs %d", live, voters, Quorum(voters))
	}
	return nil
}

// Successor picks the voter that should lead in the leader's place.
func (v View) Successor() (best Member, ok bool) {
	for _, member := range v.Members {
		if member.ID != v.Leader && member.CanLead() && (!ok || member.Report.Lag < best.Report.Lag) {
			best, ok = member, true
		}
	}
	return best, ok
}

// CanLead reports whether leadership may be handed to the member.
func (m Member) CanLead() bool {
	return m.Seat == SeatVoter && m.Role == fsm.RoleVoter && m.Report.Serving
}

// Voters counts the voters, and those of them that are live.
func (v View) Voters() (voters, live int) { return v.count(func(Member) bool { return true }) }

// DiskLow reports whether the leader is short of disk, or so many voters that the rest are no quorum.
func (v View) DiskLow() bool {
	voters, _ := v.Voters()
	low, _ := v.count(func(m Member) bool { return m.Report.DiskLow })
	_, roomy := v.count(func(m Member) bool { return !m.Report.DiskLow })
	leaderLow, _ := v.count(func(m Member) bool { return m.ID == v.Leader && m.Report.DiskLow })
	return leaderLow > 0 || low > 0 && roomy < Quorum(voters)
}

// Find returns the member with that ID or name. While a replacement shares
// its name with the member that it replaces, the name means the old one.
func (v View) Find(nameOrID string) (Member, bool) {
	for _, member := range v.Members {
		if member.ID == nameOrID || member.Name == nameOrID && nameOrID != "" {
			return member, true
		}
	}
	return Member{}, false
}

// NameOf returns a member's name, or its ID while that is unknown.
func (v View) NameOf(id string) string {
	member, _ := v.Find(id)
	return cmp.Or(member.Report.Name, member.Name, id)
}

func (v View) count(counts func(Member) bool) (voters, live int) {
	for _, member := range v.Members {
		if member.Seat == SeatVoter && counts(member) {
			voters++
			if member.Live {
				live++
			}
		}
	}
	return voters, live
}

// Quorum is the size of a majority of the voters.
func Quorum(voters int) int { return voters/2 + 1 }
