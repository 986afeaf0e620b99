package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"tally/cmd/tally/internal/admin"
	"tally/cmd/tally/internal/remote"
)

type statusCmd struct {
	connectionFlags
	outputFlags
}

func (statusCmd) Help() string {
	return `Shows the cluster as the first node that serves sees it. If none serves, it shows what the first node that answers knows, and exits 4.

"Failures tolerated" is how many more voters may fail before the cluster stops answering. A voter counts only while it keeps up with the leader, so the figure can be 0 with every voter up. It does not change the exit status.

` + onlineExitHelp
}

func (c *statusCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		status, err := cluster.Status(ctx)
		if err != nil {
			return err
		}
		if err := show(c.outputFlags, status, statusText(status)); err != nil || status.Serving {
			return err
		}
		return remote.NotServing(status)
	})
}

func statusText(status admin.Status) string {
	state := "serving"
	if !status.Serving {
		state = "not serving: " + status.Unready
	}
	data := humanize.IBytes(status.MemoryBytes)
	if status.MaxMemoryBytes > 0 {
		data += " of " + humanize.IBytes(status.MaxMemoryBytes)
	}
	ids := humanize.Comma(status.OnceIDs)
	if status.OnceIDsInMemory > 0 {
		ids += " (" + humanize.Comma(status.OnceIDsInMemory) + " still in memory)"
	}
	text := table([][]string{
		{"Cluster", cmp.Or(status.ClusterID, "not formed")},
		{"Cluster name", cmp.Or(status.ClusterName, "none")},
		{"Asked", fmt.Sprintf("%s, %s", status.Name, state)},
		{"Leader", fmt.Sprintf("%s (term %d)", cmp.Or(status.Leader, "none"), status.Term)},
		{"Master", cmp.Or(status.Master, "none")},
		{"Voters", fmt.Sprintf("%d of %d up", status.LiveVoters, status.Voters)},
		{"Failures tolerated", strconv.Itoa(status.FailuresTolerated)},
		{"Keys", fmt.Sprintf("%s (%s sealed)", humanize.Comma(status.Keys), humanize.Comma(status.SealedKeys))},
		{"Sealed prefixes", humanize.Comma(status.SealedPrefixes)},
		{"ONCE IDs", ids},
		{"Journals", fmt.Sprintf("%s (%s records)", humanize.Comma(status.Journals), humanize.Comma(status.JournalRecords))},
		{"Data", data},
		{"Ledger on disk", humanize.IBytes(status.LedgerDiskBytes)},
		{"Free disk", humanize.IBytes(status.FreeDiskBytes)},
		{"Last backup", status.Backups.Summary()},
	}) + "\n" + memberTable(status.Members)
	for _, member := range status.Members {
		if member.SnapshotBytes > 0 {
			text += "\n" + line("%s is being sent a snapshot: %s of %s.", member.Name,
				humanize.IBytes(uint64(member.SnapshotSentBytes)), humanize.IBytes(uint64(member.SnapshotBytes)))
		}
	}
	for _, warning := range status.Warnings {
		text += "\n" + line("Warning: %s", warning)
	}
	return text
}
