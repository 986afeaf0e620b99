package cluster

import (
	"context"
	"errors"
	"time"

	"tally/cluster/internal/members"
)

// heirPatience covers two probes. A member that has only just begun to serve says so in its next answer.
const heirPatience = 500 * time.Millisecond

// viewWithHeir returns the view once that member could lead, or any if id is empty, or as it is after heirPatience.
func (s *steward) viewWithHeir(ctx context.Context, id string) members.View {
	ctx, cancel := context.WithTimeout(ctx, heirPatience)
	defer cancel()
	for {
		view := s.view()
		heir, found := view.Successor()
		if id != "" {
			heir, found = view.Find(id)
		}
		if voters, _ := view.Voters(); found && heir.CanLead() || voters < 2 || ctx.Err() != nil {
			return view
		}
		time.Sleep(heirPatience / 50)
	}
}

// resign hands leadership to the best voter, if this node leads and there is one.
func (s *steward) resign(ctx context.Context) {
	if s.raft.Role() != "leader" {
		return
	}
	if successor, ok := s.viewWithHeir(ctx, "").Successor(); ok {
		if err := s.raft.Transfer(ctx, successor.ID); err != nil {
			s.log.Warn("could not hand over leadership", "to", successor.Name, "error", err)
		}
	}
}

func (s *steward) transfer(ctx context.Context, asked change) error {
	view := s.viewWithHeir(ctx, asked.MemberID)
	target, found := view.Find(asked.MemberID)
	switch {
	case asked.MemberID == view.Leader, asked.MemberID == "" && asked.From != view.Leader:
		return nil
	case asked.MemberID == "":
		if target, found = view.Successor(); !found {
			return refusal("no other voter is reachable and caught up")
		}
	case !found || !target.CanLead():
		return refusal(view.NameOf(asked.MemberID) + " can't lead: it must be a voter that is reachable and caught up")
	}
	err := s.raft.Transfer(ctx, target.ID)
	if err != nil && !errors.Is(err, context.Canceled) && s.leader.Established() {
		return refusal(target.Name + " did not take over: " + err.Error())
	}
	return err
}
