package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"tally/cluster"
)

type recoverCmd struct {
	Data string `required:"" env:"TALLY_DATA" placeholder:"DIR" help:"The data directory of the surviving node, which must be stopped."`
	Yes  bool   `env:"-" help:"Accept what may be lost, and do it."`
	outputFlags
}

func (recoverCmd) Help() string {
	return `This is the last resort: if a majority can be started again, start it instead. Writes that were acknowledged but had not reached this node are lost, and writes in its log that were never acknowledged take effect.

Without --yes it only shows what the directory holds. With several survivors, run that on each, and recover only the one with the highest term, and among those the highest log index. The node gets a new cluster ID, so the old members can't disturb it. They come back with empty data directories and --join.

Exit status: 0 done, 1 failed, 2 bad usage or no --yes.`
}

func (c *recoverCmd) Run(ctx context.Context) error {
	act := cluster.PreviewRecover
	if c.Yes {
		act = cluster.Recover
	}
	working := startProgress("Reading the log", unknownTotal)
	found, err := act(c.Data)
	working.end()
	if err != nil {
		return withStatus(ctx, fmt.Errorf("cannot recover: %w", err))
	}

	result := newRefounding(c.Data, c.Yes, found)
	text := line("%s holds %s, up to log index %d in term %d.", c.Data, result.content(), result.Index, result.Term) +
		line("The members of its old cluster: %s.", cmp.Or(strings.Join(result.FormerMembers, ", "), "none")) +
		"Acknowledged writes that had not reached this node are lost by a recovery: counters may go back, and IDs may repeat.\n" +
		"Writes in its log that were never acknowledged take effect.\n"
	if c.Yes {
		return show(c.outputFlags, result, text+"\nRecovered: this node is the sole member of a new cluster.\n"+result.nextSteps())
	}
	if err := show(c.outputFlags, result, text); err != nil {
		return err
	}
	return operatorError{statusUsage, errors.New("nothing was changed; if the majority is gone for good, run this again with --yes")}
}
