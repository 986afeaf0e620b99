package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"tally/cluster/internal/link"
	"tally/cluster/internal/membership"
	"tally/fsm"
	"tally/internal/actor"
)

// ErrRefused is wrapped by the error for a change that would do harm or makes no sense. Nothing was changed.
var ErrRefused = link.ErrRefused

// Remove takes a member, given by name or ID, out of the cluster for good.
// Like Promote and Demote, it returns once the wish is recorded; Status shows when the leader has carried it out.
func (n *Node) Remove(ctx context.Context, name string) error {
	return n.ask(ctx, name, membership.Change{Role: fsm.RoleLeaving})
}

// Promote gives a member a vote once it has caught up.
func (n *Node) Promote(ctx context.Context, name string) error {
	return n.ask(ctx, name, membership.Change{Role: fsm.RoleVoter})
}

// Demote takes a member's vote. It goes on replicating and serving clients.
func (n *Node) Demote(ctx context.Context, name string) error {
	return n.ask(ctx, name, membership.Change{Role: fsm.RoleNonVoter})
}

// TransferLeader hands leadership to the named voter, or to the best one if name is empty.
func (n *Node) TransferLeader(ctx context.Context, name string) error {
	if err := n.ask(ctx, name, membership.Change{Transfer: true}); err != nil {
		return err
	}
	if err := n.Audit(ctx, "leader transfer", cmp.Or(name, "any")); err != nil {
		n.config.Logger.Warn("a transfer of leadership may be missing from the audit trail", "error", err)
	}
	return nil
}

func (n *Node) ask(ctx context.Context, name string, wish membership.Change) error {
	// The name is resolved once, in a current table, so that a resend can't hit a member that took it since.
	if _, err := n.marks.CatchUp(ctx); err != nil {
		return err
	}
	view := n.health.View()
	member, found := view.Find(name)
	if !found && (name != "" || !wish.Transfer) {
		return link.Refusal(fmt.Sprintf("no member is named %q", name))
	}
	wish.MemberID, wish.From, wish.AskedMs = member.ID, view.Self.Leader, n.machine.Stats().ClockMs
	if n.machine.Level() >= fsm.UsersLevel {
		wish.By = actor.From(ctx)
	}
	payload, err := json.Marshal(wish)
	if err != nil {
		return err
	}
	_, err = n.router.Ask(ctx, n.timing.Step, link.MethodChange, payload)
	return err
}
