package membership

import (
	"context"
	"encoding/json"

	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
	"tally/fsm"
	"tally/internal/actor"
)

// A Change is an operator's wish, in a form that is safe to send twice. It is part of the peer protocol.
type Change struct {
	MemberID string   `json:"member_id"`
	Role     fsm.Role `json:"role"`
	Transfer bool     `json:"transfer"` // of leadership, to MemberID or else to anyone but From
	From     string   `json:"from"`
	// AskedMs is the replicated clock when the operator asked, so that a copy which the
	// network held back can't undo a later change. Release 1 sends none.
	AskedMs int64 `json:"asked_ms,omitzero"`
	// By is who asked, for the audit trail. It is sent from feature level 2 on.
	By actor.Actor `json:"by,omitzero"`
}

// Handle is the handler of link.MethodChange.
func (c *Changer) Handle(ctx context.Context, payload []byte) ([]byte, error) {
	var asked Change
	if err := json.Unmarshal(payload, &asked); err != nil {
		return nil, link.Refusal(err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timing.Step)
	defer cancel()
	if err := c.acting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.acting.Release(1)
	switch {
	case !c.Leader.Established():
		return nil, link.ErrNotLeading
	case c.late(asked):
		return nil, link.Refusal("a later change has overtaken this one, or it was too long on its way")
	}
	if c.latest = asked; asked.Transfer {
		return nil, c.transfer(ctx, asked)
	}
	return nil, c.setRole(ctx, asked)
}

func (c *Changer) late(asked Change) bool {
	overtaken := asked.AskedMs < c.latest.AskedMs && asked.Transfer == c.latest.Transfer && (asked.Transfer || asked.MemberID == c.latest.MemberID)
	return asked.AskedMs > 0 && (overtaken || c.Machine.Stats().ClockMs-asked.AskedMs > 2*c.Timing.Step.Milliseconds())
}

func (c *Changer) setRole(ctx context.Context, asked Change) error {
	p := c.plan()
	member, found := p.Find(asked.MemberID)
	name := p.NameOf(asked.MemberID)
	switch {
	case !found && asked.Role == fsm.RoleLeaving, found && member.Role == asked.Role:
		return nil
	case !found || member.Role == fsm.RoleLeaving:
		return link.Refusal(name + " is being removed")
	case asked.Role == fsm.RoleVoter && !c.awaitLive(ctx, member.ID):
		return link.Refusal(name + " is unreachable, and its vote would weaken the quorum")
	case asked.Role != fsm.RoleVoter:
		if err := c.confirmed(ctx, func(p plan) bool { return p.canSpare(member) == nil }).canSpare(member); err != nil {
			return link.Refusal(name + " must keep its vote: " + err.Error())
		}
	}
	switch {
	case member.Registered && c.Machine.Level() >= fsm.UsersLevel:
		return c.propose(ctx, fsm.SetRoleBy(asked.By, member.ID, asked.Role))
	case member.Registered:
		return c.propose(ctx, fsm.SetRole(member.ID, asked.Role))
	case asked.Role == fsm.RoleLeaving:
		return c.remove(ctx, asked.By, member)
	}
	return link.Refusal(name + " has not finished joining")
}

func (c *Changer) transfer(ctx context.Context, asked Change) error {
	view := c.View()
	if self := view.Self.NodeID; asked.MemberID == self || asked.MemberID == "" && asked.From != self {
		return nil
	}
	heir, ok := c.awaitHeir(ctx, asked.MemberID)
	switch {
	case !ok && asked.MemberID == "":
		return link.Refusal("no other voter is reachable and caught up")
	case !ok:
		return link.Refusal(view.NameOf(asked.MemberID) + " can't lead: it must be a voter that is reachable and caught up, with room on its disk")
	}
	err := c.Raft.Transfer(ctx, heir.ID)
	if err != nil && ctx.Err() == nil && c.Leader.Established() {
		return link.Refusal(heir.Name + " did not take over: " + err.Error())
	}
	return err
}

// Resign hands leadership to the best voter, if this node leads and there is one.
func (c *Changer) Resign(ctx context.Context) {
	if !c.Leader.Established() || c.acting.Acquire(ctx, 1) != nil {
		return
	}
	defer c.acting.Release(1)
	if heir, ok := c.awaitHeir(ctx, ""); ok {
		if err := c.Raft.Transfer(ctx, heir.ID); err != nil {
			c.Logger.Warn("could not hand over leadership", "to", heir.Name, "error", err)
		}
	}
}

// awaitLive waits a moment for a member to answer. One that has just come back takes a probe to show.
func (c *Changer) awaitLive(ctx context.Context, id string) bool {
	return c.Timing.Await(ctx, c.Timing.Confirm, func() bool {
		member, _ := c.View().Find(id)
		return member.Live
	})
}

// awaitHeir waits a moment for that member to be fit to lead, or any if id is empty.
func (c *Changer) awaitHeir(ctx context.Context, id string) (heir members.Member, ok bool) {
	c.confirmed(ctx, func(p plan) bool {
		if heir, ok = p.Find(id); id == "" {
			heir, ok = p.successor(canLead)
		}
		ok = ok && canLead(heir)
		return ok || p.Voters(func(m members.Member) bool { return m.Live }) < 2
	})
	return heir, ok
}
