package main

import (
	"context"
	"errors"

	"tally/cmd/tally/internal/remote"
	"tally/internal/printable"
)

// operatorCommands are the subcommands that look after a cluster.
type operatorCommands struct {
	Status  statusCmd  `cmd:"" help:"Show the leader, the members, and how many more nodes may fail."`
	Health  healthCmd  `cmd:"" help:"Exit 0 if the node serves, else 1."`
	Member  memberCmd  `cmd:"" help:"List and change the members."`
	Leader  leaderCmd  `cmd:"" help:"Move leadership."`
	User    userCmd    `cmd:"" help:"Add, list and remove users, and change their passwords."`
	Audit   auditCmd   `cmd:"" help:"Show who changed users, members and journals, unsealed, amended, flushed or took a backup."`
	Backup  backupCmd  `cmd:"" help:"Save one point in time to a file, while writes go on."`
	Inspect inspectCmd `cmd:"" help:"Check a backup, and show its time, cluster and counts (offline)."`
	Restore restoreCmd `cmd:"" help:"Found a new cluster of one from a backup (offline)."`
	Recover recoverCmd `cmd:"" help:"Make a survivor the sole member, after a majority is gone for good (offline)."`
	Export  exportCmd  `cmd:"" help:"Write the keys and their content as CSV or JSON Lines."`
	History historyCmd `cmd:"" help:"Show each change to a key, from its journal."`
	Journal journalCmd `cmd:"" help:"Create, list, drop and read journals."`
	Import  importCmd  `cmd:"" help:"Copy keys from a backup, or from a live Redis or Valkey."`
	Verify  verifyCmd  `cmd:"" help:"Check that all members hold the same data."`
	Bench   benchCmd   `cmd:"" help:"Measure rate and latency on a cluster or any Redis, and check that the counters add up."`
}

// Exit statuses. A node that was removed exits with 3.
const (
	statusFailure     = 1
	statusUsage       = 2
	statusUnavailable = 4 // no node answers and serves; nothing was changed
	statusRefused     = 5 // a password or a change was refused; nothing was changed
	statusMismatch    = 6 // verify found members that differ, or bench counters that do not add up
	statusIncomplete  = 7 // verify or import ran to its end, but left out a member or a key
)

const onlineExitHelp = `Exit status: 0 done, 1 failed, 2 bad usage, 4 no node answers and serves, 5 refused.`

// An operatorError carries an exit status. Its text is safe for a terminal, whatever a server or a file put in it.
type operatorError struct {
	status int
	cause  error
}

func (e operatorError) Error() string { return printable.Text(e.cause.Error()) }
func (e operatorError) ExitCode() int { return e.status }

// withStatus gives the error of a subcommand its exit status.
func withStatus(ctx context.Context, err error) error {
	if known, ok := errors.AsType[operatorError](err); ok {
		return known
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return operatorError{statusFailure, errors.New("interrupted")}
	case errors.Is(err, remote.ErrUnavailable):
		return operatorError{statusUnavailable, err}
	case errors.Is(err, remote.ErrRefused):
		return operatorError{statusRefused, err}
	}
	return operatorError{statusFailure, err}
}
