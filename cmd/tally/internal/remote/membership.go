package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tally/cmd/tally/internal/admin"
)

// A Change is one of the things that can be asked of a member.
type Change string

// The changes.
const (
	Remove  Change = "remove"
	Promote Change = "promote"
	Demote  Change = "demote"
)

// RoleRemoved is the role that ChangeMember reports for a member that has gone.
const RoleRemoved = "removed"

// Outcome is a member's place after a change.
type Outcome struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Role string `json:"role"`
}

// ChangeMember asks for a change and waits until the leader has carried it out.
func (c Cluster) ChangeMember(ctx context.Context, change Change, nameOrID string) (Outcome, error) {
	asked, err := c.request(ctx, "MEMBER", string(change), nameOrID)
	if err != nil {
		return Outcome{}, err
	}
	member, listed := asked.Member(nameOrID)
	outcome := Outcome{Name: member.Name, ID: member.ID, Role: RoleRemoved}
	if !listed { // it joined after the status was taken
		outcome.Name, member.ID = nameOrID, nameOrID
	}
	err = c.await(ctx, func(status admin.Status, err error) bool {
		// A removed node exits, so if it is the only one that we can ask, its silence is the answer.
		if errors.Is(err, ErrUnavailable) {
			return change == Remove && asked.ID == member.ID
		}
		now, found := status.Member(member.ID)
		switch {
		case !status.Serving:
			return false
		case change == Remove:
			return !found
		case change == Demote:
			outcome.Role = now.Role
			return now.Role == admin.RoleNonVoter
		}
		outcome.Role = now.Role
		return now.Role == admin.RoleVoter || now.Role == admin.RoleLeader
	})
	if err != nil {
		return outcome, fmt.Errorf("the request to %s %s is recorded, but was not carried out %w; "+
			"the leader keeps at it: watch 'tally status'", change, outcome.Name, err)
	}
	return outcome, nil
}

// TransferLeader hands leadership to a voter, or to the best one if nameOrID is empty, and waits until it leads.
func (c Cluster) TransferLeader(ctx context.Context, nameOrID string) (Outcome, error) {
	args := []string{"LEADER", "TRANSFER"}
	if nameOrID != "" {
		args = append(args, nameOrID)
	}
	asked, err := c.request(ctx, args...)
	if err != nil {
		return Outcome{}, err
	}
	var leader admin.Member
	err = c.await(ctx, func(status admin.Status, _ error) bool {
		var found bool
		if leader, found = status.Member(status.Leader); !found || !status.Serving {
			return false
		}
		if nameOrID == "" {
			return status.Term > asked.Term
		}
		return leader.Name == nameOrID || leader.ID == nameOrID
	})
	if err != nil {
		return Outcome{}, fmt.Errorf("leadership did not move %w", err)
	}
	return Outcome{Name: leader.Name, ID: leader.ID, Role: admin.RoleLeader}, nil
}

// request runs a subcommand of TALLY, and returns the status that the node had just before.
func (c Cluster) request(ctx context.Context, args ...string) (admin.Status, error) {
	node, err := c.Connect(ctx)
	if err != nil {
		return admin.Status{}, err
	}
	defer node.Close()
	if _, err := node.Do(append([]string{"TALLY"}, args...)...); err != nil {
		return admin.Status{}, node.explain(err)
	}
	return node.Status, nil
}

// await polls the status until done is satisfied. Its error completes a sentence.
func (c Cluster) await(ctx context.Context, done func(admin.Status, error) bool) error {
	giveUp := time.Now().Add(c.Options.Timeout)
	for {
		status, err := c.Status(ctx)
		if ctx.Err() == nil && done(status, err) {
			return nil
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("within %s", c.Options.Timeout)
		}
		if !pause(ctx) {
			return errors.New("before the wait was interrupted")
		}
	}
}
