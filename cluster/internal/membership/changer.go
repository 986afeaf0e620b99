// Package membership works out the leader's next change to raft's configuration, and makes it.
// An operator only edits the replicated member table; the leader follows, one step at a time.
package membership

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
	"tally/fsm"
	"tally/internal/actor"
)

// Raft changes the configuration.
type Raft interface {
	AddNonVoter(ctx context.Context, id string) error
	AddVoter(ctx context.Context, id string) error
	Demote(ctx context.Context, id string) error
	Remove(ctx context.Context, id string) error
	Barrier(ctx context.Context) error
	Transfer(ctx context.Context, id string) error
}

// Leader commits proposals while this node leads.
type Leader interface {
	Established() bool
	Propose(ctx context.Context, proposal []byte) ([]byte, error)
}

// Config is what a Changer needs.
type Config struct {
	Raft    Raft
	Leader  Leader
	View    func() members.View
	Machine *fsm.Machine
	Timing  timing.Timing
	Logger  *slog.Logger
}

// A Changer carries out membership changes on the leader.
type Changer struct {
	Config
	acting *semaphore.Weighted // held from taking a view until the step decided on it is done
	latest Change              // the last that an operator asked for; guarded by acting
}

// NewChanger returns a Changer that does nothing before Run or a call.
func NewChanger(config Config) *Changer {
	return &Changer{Config: config, acting: semaphore.NewWeighted(1)}
}

// Run brings raft's configuration in line with the member table until ctx ends.
func (c *Changer) Run(ctx context.Context) {
	for wait := time.Duration(0); timing.Sleep(ctx, wait); {
		switch acted, err := c.step(ctx); {
		case err != nil && ctx.Err() == nil:
			c.Logger.Warn("a membership change failed and will be tried again", "error", err)
			wait = c.Timing.Rejoin
		case acted:
			wait = c.Timing.Retry
		default:
			wait = c.Timing.Probe / 2
		}
	}
}

// RaiseLevel raises the feature level if every member knows a higher one.
// The leader does so before it answers a registration, so that a new cluster never serves below its level.
func (c *Changer) RaiseLevel(ctx context.Context) error {
	view := c.View()
	if view.CommonLevel() <= view.Level {
		return nil
	}
	c.Logger.Info(string(stepRaiseLevel), "level", view.CommonLevel())
	return c.propose(ctx, fsm.RaiseLevel(view.CommonLevel()))
}

func (c *Changer) plan() plan {
	p := plan{unestablished: !c.Leader.Established()} // first, so that the view is no older
	p.View = c.View()
	for _, member := range p.Members {
		if member.SilentFor > c.Timing.AbandonedWatches && p.Level >= fsm.ProposalLevel(fsm.EndWatches(member.ID)) && slices.Contains(c.Machine.Watchers(), member.ID) {
			p.abandoned = append(p.abandoned, member)
		}
	}
	return p
}

// confirmed waits for a plan that allows a change, counting only on the members that have applied all that the
// leader had when it was called. Status may lag a fault; a change that stops the cluster must not.
func (c *Changer) confirmed(ctx context.Context, allows func(plan) bool) (p plan) {
	index := c.View().Self.Index
	c.Timing.Await(ctx, c.Timing.Confirm, func() bool {
		p = c.plan()
		for i := range p.Members {
			p.Members[i].CaughtUp = p.Members[i].CaughtUp && p.Members[i].Report.Index >= index
		}
		return allows(p)
	})
	return p
}

func (c *Changer) step(ctx context.Context) (acted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timing.Step)
	defer cancel()
	if err := c.acting.Acquire(ctx, 1); err != nil {
		return false, nil
	}
	defer c.acting.Release(1)
	p := c.plan()
	next := p.next()
	if next.step == stepHandOver { // the plan is recent enough for the other steps, which an operator's change has confirmed or a fault calls for
		next = c.confirmed(ctx, func(p plan) bool { return p.next().step == stepHandOver }).next()
	}
	switch next.step {
	case stepNone:
		return false, nil
	case stepRaiseLevel:
		return true, c.RaiseLevel(ctx)
	}
	c.Logger.Info(string(next.step), "member", p.NameOf(next.member.ID))
	return true, c.perform(ctx, next)
}

func (c *Changer) perform(ctx context.Context, next action) error {
	switch id := next.member.ID; next.step {
	case stepAddNonVoter:
		return c.Raft.AddNonVoter(ctx, id)
	case stepPromote:
		return c.Raft.AddVoter(ctx, id)
	case stepDemote:
		return c.Raft.Demote(ctx, id)
	case stepRemove:
		return c.remove(ctx, actor.Actor{}, next.member)
	case stepHandOver:
		return c.Raft.Transfer(ctx, id)
	case stepMend:
		c.Logger.Debug("mending a configuration", "event", "configuration-mended")
		defer timing.Sleep(ctx, 2*c.Timing.Probe) // until its report can show the result
		return c.Raft.AddNonVoter(ctx, id)        // which leaves a member as it is
	case stepForget:
		// The removal must be committed before the member hears of it and stops.
		if err := c.Raft.Barrier(ctx); err != nil {
			return err
		}
		return c.propose(ctx, fsm.RemoveMember(id))
	case stepReplace:
		return c.propose(ctx, fsm.SetRole(id, fsm.RoleLeaving))
	case stepInherit:
		return c.propose(ctx, fsm.SetRole(id, fsm.RoleNonVoter))
	case stepEndWatches:
		return c.propose(ctx, fsm.EndWatches(id))
	default:
		return nil
	}
}

// remove takes a member out of the configuration. One that never registered has no change of role for the audit trail to record.
func (c *Changer) remove(ctx context.Context, by actor.Actor, member members.Member) error {
	name := c.View().NameOf(member.ID)
	if err := c.Raft.Remove(ctx, member.ID); err != nil || member.Registered || c.Machine.Level() < fsm.UsersLevel {
		return err
	}
	if err := c.propose(ctx, fsm.AuditEvent{Actor: by, Action: "member remove", Details: []string{name, member.ID}}.Encode()); err != nil {
		c.Logger.Warn("the removal of a founder may be missing from the audit trail", "member", name, "error", err)
	}
	return nil // the member is gone, so nothing is left to try again
}

func (c *Changer) propose(ctx context.Context, proposal []byte) error {
	_, err := c.Leader.Propose(ctx, proposal)
	return err
}
