package cluster

import (
	"errors"
	"time"

	"tally/cluster/internal/backups"
	"tally/cluster/internal/link"
)

// BackupPlan says where a node puts automatic backups, how often, and how many it keeps.
type BackupPlan = backups.Plan

// BackupStore is a place for automatic backups, and the type of BackupPlan.Store.
type BackupStore = backups.Store

// BackupStatus gives the interval of automatic backups, and the last good one with its age.
type BackupStatus = backups.Status

// ledgerExpansion is more than the ledger grows from its compressed files to a backup.
const ledgerExpansion = 8

func checkBackups(plan BackupPlan) error {
	switch {
	case plan.Store == nil:
	case plan.Every < time.Second || plan.Every%time.Second != 0:
		return errors.New("--backup-every must be a whole number of seconds, minutes or hours, such as 30m or 24h")
	case plan.Keep < 0:
		return errors.New("--backup-keep must be 1 or more, or 0 to keep all")
	}
	return nil
}

func (s *startup) newBackups() *backups.Backups {
	return backups.New(backups.Config{
		Plan: s.config.Backups, Machine: s.machine, Snapshot: s.Snapshot, Logger: s.config.Logger,
		SizeHint: func() int64 {
			status := s.Status()
			return 2*int64(status.State.MemoryBytes) + ledgerExpansion*int64(status.LedgerDiskBytes)
		},
	})
}

// recordBackup has the leader put the last good backup into the log. After a failure the next round tries again.
func (s *startup) recordBackup() {
	if proposal := s.backups.Unrecorded(s.health.Latest()); proposal != nil {
		_, _ = s.router.Ask(s.ctx, s.timing.Step, link.MethodPropose, proposal)
	}
}
