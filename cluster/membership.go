package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"tally/cluster/internal/peer"
	"tally/fsm"
)

// leaderWait bounds an operator's wait for a leader.
const leaderWait = 5 * time.Second

// ErrRefused is wrapped by the error for a change that would do harm or makes no sense. Nothing was changed.
var ErrRefused = peer.ErrRefused

// A refusal is ErrRefused with its reason.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return ErrRefused }

// change is an operator's wish, in a form that is safe to send twice.
type change struct {
	MemberID string   `json:"member_id"`
	Role     fsm.Role `json:"role"`
	Transfer bool     `json:"transfer"` // of leadership, to MemberID or else to anyone but From
	From     string   `json:"from"`
}

// Remove takes a member, given by name or ID, out of the cluster for good.
// Like Promote and Demote, it returns once the wish is recorded; Status shows when the leader has carried it out.
func (n *Node) Remove(ctx context.Context, name string) error {
	return n.ask(ctx, name, change{Role: fsm.RoleLeaving})
}

// Promote gives a member a vote once it has caught up.
func (n *Node) Promote(ctx context.Context, name string) error {
	return n.ask(ctx, name, change{Role: fsm.RoleVoter})
}

// Demote takes a member's vote. It goes on replicating and serving clients.
func (n *Node) Demote(ctx context.Context, name string) error {
	return n.ask(ctx, name, change{Role: fsm.RoleNonVoter})
}

// TransferLeader hands leadership to the named voter, or to the best one if name is empty.
func (n *Node) TransferLeader(ctx context.Context, name string) error {
	return n.ask(ctx, name, change{Transfer: true})
}

func (n *Node) ask(ctx context.Context, name string, wish change) error {
	// The name is resolved once, in a current table, so that a resend can't hit a member that took it since.
	if _, err := n.catchUp(ctx, false); err != nil {
		return err
	}
	view := n.observer.view()
	member, found := view.Find(name)
	if !found && (name != "" || !wish.Transfer) {
		return refusal(fmt.Sprintf("no member is named %q", name))
	}
	wish.MemberID, wish.From = member.ID, view.Leader
	payload, err := json.Marshal(wish)
	if err != nil {
		return err
	}
	_, err = n.router.Send(leaderDeadline(ctx), peer.MethodChange, payload)
	return err
}

func leaderDeadline(ctx context.Context) time.Time {
	deadline := time.Now().Add(leaderWait)
	if given, ok := ctx.Deadline(); ok && given.Before(deadline) {
		return given
	}
	return deadline
}
