package main

import (
	"context"
	"strconv"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/remote"
)

type memberCmd struct {
	List    memberListCmd    `cmd:"" help:"Show each member's name, role, address, health, lag and version."`
	Remove  memberRemoveCmd  `cmd:"" help:"Remove a member for good."`
	Promote memberPromoteCmd `cmd:"" help:"Make a non-voter a voter."`
	Demote  memberDemoteCmd  `cmd:"" help:"Make a voter a non-voter."`
}

func (memberCmd) Help() string {
	return `To add a member, start 'tally serve' on an empty data directory with --join. It catches up as a non-voter and is then promoted.`
}

type memberListCmd struct {
	connectionFlags
	outputFlags
}

func (memberListCmd) Help() string {
	return `A role is leader, voter, non-voter, joining or leaving. Health is healthy, unready (it answers but doesn't serve) or unreachable. Lag counts log entries behind the leader. Caught up means that the member keeps up with the leader. The JSON also has each member's ID.

If no node serves, the list is what the first node that answers knows, and the exit status is 4.

` + onlineExitHelp
}

func (c *memberListCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		status, err := cluster.Status(ctx)
		if err != nil {
			return err
		}
		if err := show(c.outputFlags, status.Members, memberTable(status.Members)); err != nil || status.Serving {
			return err
		}
		return remote.NotServing(status)
	})
}

func memberTable(members []admin.Member) string {
	rows := [][]string{{"NAME", "ROLE", "ADDRESS", "HEALTH", "LAG", "VERSION", "CAUGHT-UP"}}
	for _, member := range members {
		lag := strconv.FormatUint(member.Lag, 10)
		if member.Health == admin.Unreachable {
			lag = "-"
		}
		caughtUp := "yes"
		if member.CaughtUp == nil {
			caughtUp = "-"
		} else if member.Behind() {
			caughtUp = "no"
		}
		rows = append(rows, []string{member.Name, member.Role, member.Address, member.Health, lag, member.Version, caughtUp})
	}
	return table(rows)
}

// memberChange is what remove, promote and demote share.
type memberChange struct {
	Name string `arg:"" help:"The member's name or ID."`
	connectionFlags
	outputFlags
}

const memberChangeHelp = `

This is the admin's command. It waits up to --timeout for the leader to carry the change out; after that the change still stands, and asking again is safe. If a later change overtakes it, the command says so and exits 1. A change that would leave no live quorum is refused.

` + onlineExitHelp

func (c *memberChange) ask(ctx context.Context, change remote.Change) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		waiting := startProgress("Waiting for the leader", unknownTotal)
		outcome, err := cluster.ChangeMember(ctx, change, c.Name)
		waiting.end()
		if err != nil {
			return err
		}
		return show(c.outputFlags, outcome, outcomeText(outcome))
	})
}

func outcomeText(outcome remote.Outcome) string {
	switch outcome.Role {
	case admin.RoleRemoved:
		return line("%s is removed.", outcome.Name)
	case admin.RoleLeader:
		return line("%s is the leader.", outcome.Name)
	}
	return line("%s is a %s.", outcome.Name, outcome.Role)
}

type memberRemoveCmd struct{ memberChange }

func (memberRemoveCmd) Help() string {
	return `The member may be up or down. A removed node says so and exits with status 3. To use its machine again, delete its data directory and start it with --join.` + memberChangeHelp
}

func (c *memberRemoveCmd) Run(ctx context.Context) error { return c.ask(ctx, remote.Remove) }

type memberPromoteCmd struct{ memberChange }

func (memberPromoteCmd) Help() string {
	return `The member gets its vote once it has caught up. A node that joins is promoted by itself, so this is needed only after 'tally member demote'.` + memberChangeHelp
}

func (c *memberPromoteCmd) Run(ctx context.Context) error { return c.ask(ctx, remote.Promote) }

type memberDemoteCmd struct{ memberChange }

func (memberDemoteCmd) Help() string {
	return `A non-voter keeps a full copy and serves clients, but neither counts toward the quorum nor leads.` + memberChangeHelp
}

func (c *memberDemoteCmd) Run(ctx context.Context) error { return c.ask(ctx, remote.Demote) }
