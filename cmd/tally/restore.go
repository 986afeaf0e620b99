package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tally/cluster"
)

type restoreCmd struct {
	File string `arg:"" help:"A backup: a file, s3://BUCKET/PATH, or - for standard input."`
	Data string `required:"" env:"TALLY_DATA" placeholder:"DIR" help:"The data directory to create. It must be missing or empty."`
	s3Flags
	outputFlags
}

func (restoreCmd) Help() string {
	return `Checks the whole backup, and leaves a whole directory or nothing. Then start 'tally serve --data DIR', and add further nodes with empty data directories and --join. Restore on one node only: each restore founds a cluster of its own.

Counters go back to the time of the backup, so IDs drawn from them since would be drawn again. Move such counters ahead with INCRBY before clients return.

Exit status: 0 done, 1 failed with nothing left behind, 2 bad usage.`
}

// refounding is the result of restore and recover.
type refounding struct {
	Data          string   `json:"data"`
	Changed       bool     `json:"changed"`
	Keys          int      `json:"keys"`
	Index         uint64   `json:"index"`
	Term          uint64   `json:"term"`     // 0 for a backup
	ClockMs       int64    `json:"clock_ms"` // the time of the last log entry in the data
	FormerMembers []string `json:"former_members"`
}

func newRefounding(dataDir string, changed bool, found cluster.Refounding) refounding {
	return refounding{
		Data: dataDir, Changed: changed, Keys: found.Keys, Index: found.Index, Term: found.Term, ClockMs: found.ClockMs,
		FormerMembers: append([]string{}, found.FormerMembers...),
	}
}

func (r refounding) content() string {
	return fmt.Sprintf("%s %s as of %s", humanize.Comma(int64(r.Keys)), english.PluralWord(r.Keys, "key", ""),
		time.UnixMilli(r.ClockMs).UTC().Format(time.RFC3339))
}

func (r refounding) nextSteps() string {
	return "\nNext:\n" +
		line("  1. Start this node: tally serve --data %s", r.Data) +
		"  2. Before clients return, move each counter that hands out IDs past the highest ID in use, with INCRBY.\n" +
		"  3. Start the other nodes with empty data directories, and a --join that lists this node.\n"
}

func (c *restoreCmd) Run(ctx context.Context) error {
	var found cluster.Refounding
	err := c.readBackup(ctx, c.File, "Restoring", func(backup io.Reader) (err error) {
		found, err = cluster.Restore(backup, c.Data)
		return err
	})
	if err != nil {
		return withStatus(ctx, fmt.Errorf("cannot restore %s: %w", shownPlace(c.File), err))
	}
	result := newRefounding(c.Data, true, found)
	return show(c.outputFlags, result, line("Restored %s into %s, a new cluster of one.", result.content(), c.Data)+
		"Counters go back to that time, so IDs drawn from them since would repeat. Later ONCE IDs and seals are gone too.\n"+
		result.nextSteps())
}
