package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/remote"
)

type auditCmd struct {
	From   instant       `env:"-" placeholder:"TIME" help:"Only records of this time or later: RFC 3339, or Unix milliseconds."`
	Format export.Format `default:"table" enum:"table,csv,jsonl" help:"table, csv or jsonl."`
	connectionFlags
}

func (auditCmd) Help() string {
	return `Prints the last 400 days' changes to users, members and journals, and their unseals, amendments, flushes, backups, restores and recoveries, the oldest first. Each has its time, user, address, action, database and details. What the cluster did by itself has no user.

This is the admin's command. Use the output only if the exit status is 0.

` + onlineExitHelp
}

func (c *auditCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		var out io.Writer = os.Stdout
		if isTerminal(os.Stdout) {
			out = terminalRows{}
		}
		if err := cluster.Audit(ctx, out, c.Format, int64(c.From)); err != nil {
			return fmt.Errorf("cannot read the audit trail: %w", err)
		}
		return nil
	})
}
