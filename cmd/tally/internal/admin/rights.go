package admin

import (
	"context"
	"fmt"

	"tally/fsm"
	"tally/internal/actor"
)

// allow checks an ACL user's right to a subcommand again, against the very state that the subcommand reads.
func allow(ctx context.Context, snapshot *fsm.Snapshot, subcommand string) error {
	if err := snapshot.RightsOf(actor.From(ctx)).MayRun("TALLY", subcommand); err != nil {
		return errorReply(err.Error())
	}
	return nil
}

// admitBackup lets no byte of a backup go before the audit trail has it.
func (a *Admin) admitBackup(ctx context.Context, snapshot *fsm.Snapshot) error {
	who := actor.From(ctx)
	if err := allow(ctx, snapshot, "BACKUP"); err != nil {
		return err
	}
	if !snapshot.RightsOf(who).MayReadAll(nil) {
		return errorReply(fsm.DenialCode + "User " + who.User + " may not read *, which a backup needs")
	}
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	return a.node.Audit(ctx, "backup", "manual", fmt.Sprint("index=", snapshot.Index()))
}
