package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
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

// wantedRole is what the change puts into the member table.
func (c Change) wantedRole() string {
	return map[Change]string{Remove: admin.RoleRemoved, Promote: admin.RoleVoter, Demote: admin.RoleNonVoter}[c]
}

// Outcome is a member's place after a change.
type Outcome struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	Role string `json:"role"`
}

// errPending means that a change has not been carried out yet.
var errPending = errors.New("pending")

// A receipt is a request that a node has accepted.
type receipt struct {
	before admin.Status // that node's status just before
	index  uint64       // a status with a lower applied index is older than the request
	// exact means that a status from that index on shows the request, or whatever came after it.
	exact bool
}

// shows reports whether a status may be used to judge the request.
func (r receipt) shows(status admin.Status) bool {
	return status.Serving && status.ClusterID == r.before.ClusterID && status.AppliedIndex >= r.index
}

// ChangeMember asks for a change and waits until the leader has carried it out, or a later one has overtaken it.
func (c Cluster) ChangeMember(ctx context.Context, change Change, nameOrID string) (Outcome, error) {
	asked, err := c.request(ctx, "MEMBER", string(change), nameOrID)
	if err != nil {
		return Outcome{}, err
	}
	member, listed := asked.before.Member(nameOrID)
	outcome := Outcome{Name: member.Name, ID: member.ID}
	if !listed { // it joined after the status was taken
		outcome.Name, member.ID = nameOrID, nameOrID
	}
	err = c.await(ctx, func(status admin.Status, err error) error {
		if change == Remove && asked.before.ID == member.ID && hasExited(err) {
			// A removed node exits, and it is the only one that we can ask.
			outcome.Role = admin.RoleRemoved
			return nil
		}
		if !asked.shows(status) {
			return errPending
		}
		now, found := status.Member(member.ID)
		if found {
			outcome = Outcome{Name: now.Name, ID: now.ID, Role: now.Role}
		} else {
			outcome.Role, now.WantedRole = admin.RoleRemoved, admin.RoleRemoved
		}
		return asked.judge(change, outcome, now.WantedRole)
	})
	if errors.Is(err, errPending) {
		return outcome, fmt.Errorf("the request to %s %s is recorded, but was not carried out %s; "+
			"the leader keeps at it unless a later change overtakes it: watch 'tally status'", change, outcome.Name, c.waited(ctx))
	}
	return outcome, err
}

// judge returns nil if the change is done. wanted is the member's role in the member table; release 1 doesn't say.
func (r receipt) judge(change Change, now Outcome, wanted string) error {
	overtaken := wanted != "" && wanted != change.wantedRole()
	switch {
	// Nothing undoes a removal.
	case overtaken && change != Remove && (r.exact || wanted == admin.RoleRemoved):
		return fmt.Errorf("the request to %s %s was overtaken by a later change, which made its wanted role %q", change, now.Name, wanted)
	case !overtaken && (now.Role == change.wantedRole() || change == Promote && now.Role == admin.RoleLeader):
		return nil
	}
	return errPending
}

// hasExited tells a node that is gone from one that hangs or is cut off.
func hasExited(err error) bool {
	failures, failed := errors.AsType[*Failures](err)
	return failed && !failures.denied && !slices.ContainsFunc(failures.reasons, func(reason error) bool {
		cause, ok := errors.AsType[net.Error](reason)
		return ok && cause.Timeout()
	})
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
	err = c.await(ctx, func(status admin.Status, _ error) error {
		at := slices.IndexFunc(status.Members, func(m admin.Member) bool { return m.Role == admin.RoleLeader })
		if at < 0 || !asked.shows(status) {
			return errPending
		}
		leader = status.Members[at]
		elected := status.Term > asked.before.Term
		switch {
		case leader.Name == nameOrID, leader.ID == nameOrID, nameOrID == "" && elected && leader.Name != asked.before.Leader:
			return nil
		case elected && asked.exact:
			return fmt.Errorf("the transfer was overtaken by an election or a later transfer: %s is the leader", leader.Name)
		}
		return errPending
	})
	if errors.Is(err, errPending) {
		err = fmt.Errorf("leadership did not move as asked %s", c.waited(ctx))
	}
	return Outcome{Name: leader.Name, ID: leader.ID, Role: admin.RoleLeader}, err
}

// request runs a subcommand of TALLY.
func (c Cluster) request(ctx context.Context, args ...string) (receipt, error) {
	node, err := c.Connect(ctx)
	if err != nil {
		return receipt{}, err
	}
	defer node.Close()
	if node.statusErr != nil { // without which nobody could tell that the change was carried out
		return receipt{}, node.statusErr
	}
	if _, err := node.Do(append([]string{"TALLY"}, args...)...); err != nil {
		return receipt{}, node.explain(err)
	}
	// A node that gives wanted roles also answers only once it has applied the request.
	after, err := StatusOf(node.Conn)
	exact := err == nil && len(after.Members) > 0 && after.Members[0].WantedRole != ""
	return receipt{before: node.Status, index: max(node.Status.AppliedIndex, after.AppliedIndex), exact: exact}, nil
}

// await polls the status until judge returns anything but errPending, or the time is up.
func (c Cluster) await(ctx context.Context, judge func(admin.Status, error) error) error {
	giveUp := time.Now().Add(c.Options.Timeout)
	for {
		status, err := c.Status(ctx)
		if ctx.Err() != nil {
			return errPending
		}
		if err = judge(status, err); !errors.Is(err, errPending) || time.Now().After(giveUp) || !pause(ctx) {
			return err
		}
	}
}

// waited completes a sentence about a wait that ended too soon.
func (c Cluster) waited(ctx context.Context) string {
	if ctx.Err() != nil {
		return "before the wait was interrupted"
	}
	return fmt.Sprint("within ", c.Options.Timeout)
}
