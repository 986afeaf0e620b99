package cluster

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"tally/cluster/internal/consensus"
	"tally/cluster/internal/members"
	"tally/cluster/internal/submit"
	"tally/fsm"
)

const (
	stewardEvery = 100 * time.Millisecond
	stepTimeout  = 5 * time.Second
	// A step that failed is not hurried: two transfers that time out can wedge raft.
	failedStepPause = time.Second
)

// steward carries out membership changes on the leader, one at a time.
type steward struct {
	raft   *consensus.Raft
	leader *submit.Leader
	view   func() members.View
	log    *slog.Logger
	wake   chan struct{}
	acting sync.Mutex // held from taking a view until the step decided on it is done
}

// run brings raft's configuration in line with the member table until ctx ends.
func (s *steward) run(ctx context.Context) {
	for wait := time.Duration(0); ; {
		select {
		case <-time.After(wait):
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		switch acted, err := s.step(ctx); {
		case err != nil && ctx.Err() == nil:
			s.log.Warn("a membership change failed and will be tried again", "error", err)
			wait = failedStepPause
		case acted:
			wait = stewardEvery / 10
		default:
			wait = stewardEvery
		}
	}
}

func (s *steward) step(ctx context.Context) (acted bool, err error) {
	s.acting.Lock()
	defer s.acting.Unlock()
	if !s.leader.Established() {
		return false, nil
	}
	view := s.view()
	action := view.Next()
	if action.Step == members.StepNone {
		return false, nil
	}
	s.log.Info(string(action.Step), "member", view.NameOf(action.Member.ID))
	return true, s.perform(ctx, action)
}

func (s *steward) perform(ctx context.Context, action members.Action) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	switch id := action.Member.ID; action.Step {
	case members.StepSeat:
		return s.raft.AddNonVoter(ctx, id)
	case members.StepPromote:
		return s.raft.Promote(ctx, id)
	case members.StepDemote:
		return s.raft.Demote(ctx, id)
	case members.StepUnseat:
		return s.raft.Remove(ctx, id)
	case members.StepHandOver:
		return s.raft.Transfer(ctx, id)
	case members.StepForget:
		// The removal must be committed before the member hears of it and stops.
		if err := s.raft.Barrier(ctx); err != nil {
			return err
		}
		return s.propose(ctx, fsm.RemoveMember(id))
	case members.StepReplace:
		return s.propose(ctx, fsm.SetRole(id, fsm.RoleLeaving))
	case members.StepInherit:
		return s.propose(ctx, fsm.SetRole(id, fsm.RoleNonVoter))
	case members.StepRaiseLevel:
		return s.propose(ctx, fsm.RaiseLevel(action.Level))
	default:
		return nil
	}
}

func (s *steward) propose(ctx context.Context, proposal []byte) error {
	_, err := s.leader.Propose(ctx, proposal)
	return err
}

// change is the handler of peer.MethodChange.
func (s *steward) change(ctx context.Context, payload []byte) ([]byte, error) {
	var asked change
	if err := json.Unmarshal(payload, &asked); err != nil {
		return nil, refusal(err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	s.acting.Lock()
	defer s.acting.Unlock()
	if !s.leader.Established() {
		return nil, submit.ErrNotLeading
	}
	if asked.Transfer {
		return nil, s.transfer(ctx, asked)
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return nil, s.setRole(ctx, asked)
}

func (s *steward) setRole(ctx context.Context, asked change) error {
	view := s.view()
	member, found := view.Find(asked.MemberID)
	name := view.NameOf(asked.MemberID)
	switch {
	case !found && asked.Role == fsm.RoleLeaving, found && member.Role == asked.Role:
		return nil
	case !found || member.Role == fsm.RoleLeaving:
		return refusal(name + " is being removed")
	case asked.Role == fsm.RoleVoter && !member.Live:
		return refusal(name + " is unreachable, and its vote would weaken the quorum")
	}
	if err := view.CanSpare(member); err != nil && asked.Role != fsm.RoleVoter {
		return refusal(name + " must keep its vote: " + err.Error())
	}
	switch {
	case member.Registered:
		return s.propose(ctx, fsm.SetRole(member.ID, asked.Role))
	case asked.Role == fsm.RoleLeaving:
		return s.raft.Remove(ctx, member.ID)
	}
	return refusal(name + " has not finished joining")
}
