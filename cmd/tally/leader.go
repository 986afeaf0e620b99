package main

import (
	"context"

	"tally/cmd/tally/internal/remote"
)

type leaderCmd struct {
	Transfer leaderTransferCmd `cmd:"" help:"Hand leadership to another voter."`
}

type leaderTransferCmd struct {
	Name string `arg:"" optional:"" help:"The name or ID of the next leader. Without it, the leader picks a voter that has caught up."`
	connectionFlags
	outputFlags
}

func (leaderTransferCmd) Help() string {
	return `Clients see a short pause and no error. A leader that gets SIGTERM hands over by itself. This is the admin's command.

` + onlineExitHelp
}

func (c *leaderTransferCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		waiting := startProgress("Waiting for the new leader", unknownTotal)
		outcome, err := cluster.TransferLeader(ctx, c.Name)
		waiting.end()
		if err != nil {
			return err
		}
		return show(c.outputFlags, outcome, outcomeText(outcome))
	})
}
