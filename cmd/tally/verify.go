package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/remote"
)

type verifyCmd struct {
	connectionFlags
	outputFlags
}

func (verifyCmd) Help() string {
	return `Every member hashes its state at one log position, while writes go on. All of the ledger is read, for up to an hour. Once no member has made progress for --timeout, those that have not finished count as not answering.

A member differs if most of the others that answered hold something else. Stop it, keep its data directory as evidence, and start it on an empty one with --join.

A member also differs if it holds another configuration, the list of voters and non-voters. The leader mends that by itself within seconds.

Exit status: 0 all agree, 1 failed, 2 bad usage, 4 no node answers and serves, 5 refused, 6 members differ, 7 a member did not answer and the rest agree.`
}

func (c *verifyCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		hashing := startByteProgress("Hashing", unknownTotal)
		watching, stopWatching := context.WithCancel(ctx)
		go watchHashing(watching, cluster, hashing)
		result, err := cluster.Verify(ctx)
		stopWatching()
		hashing.end()
		if err != nil {
			return err
		}
		rows := [][]string{{"NAME", "VERDICT", "DIGEST"}}
		for _, member := range result.Members {
			rows = append(rows, []string{member.Name, member.Verdict, cmp.Or(member.Error, member.Digest)})
		}
		if result.Agreed {
			return show(c.outputFlags, result, table(rows)+line("All members agree at log index %d.", result.Index))
		}
		if err := show(c.outputFlags, result, table(rows)); err != nil {
			return err
		}
		return disagreement(result)
	})
}

// watchHashing shows how far the slowest member has come.
func watchHashing(ctx context.Context, cluster remote.Cluster, hashing *progress) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		status, _ := cluster.Status(ctx) // the verification itself reports a failure
		busy := slices.DeleteFunc(status.Members, func(m admin.Member) bool { return m.HashedBytes == 0 })
		if len(busy) > 0 {
			hashing.done.Store(slices.MinFunc(busy, func(a, b admin.Member) int { return cmp.Compare(a.HashedBytes, b.HashedBytes) }).HashedBytes)
		}
	}
}

// disagreement says who differs or was silent.
func disagreement(result admin.Verification) operatorError {
	status := statusIncomplete
	var data, configuration, silent, findings []string
	for _, member := range result.Members {
		if member.Verdict == admin.Differs {
			status = statusMismatch
		}
		switch {
		case member.Verdict == admin.NoAnswer:
			silent = append(silent, member.Name)
		// A node of release 1 gives only the verdict.
		case member.DataDiffers, member.Verdict == admin.Differs && !member.ConfigurationDiffers:
			data = append(data, member.Name)
		}
		if member.ConfigurationDiffers {
			configuration = append(configuration, member.Name)
		}
	}
	if len(data) > 0 {
		findings = append(findings, fmt.Sprintf("different data at log index %d on %s", result.Index, strings.Join(data, ", ")))
	}
	if len(configuration) > 0 {
		findings = append(findings, "a different configuration (list of voters) on "+strings.Join(configuration, ", ")+
			": the leader mends that within seconds, so verify again, and if it stays, restart that node on an empty data directory with --join")
	}
	if len(silent) > 0 {
		findings = append(findings, "no answer from "+strings.Join(silent, ", "))
	}
	return operatorError{status, errors.New(strings.Join(findings, "; "))}
}
