package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"

	"tally/cmd/tally/internal/archive"
	"tally/cmd/tally/internal/remote"
)

type backupCmd struct {
	File string `arg:"" help:"The file to write, or - for standard output."`
	connectionFlags
	outputFlags
}

func (backupCmd) Help() string {
	return `The backup holds every write acknowledged before the command began: values, deadlines, seals, ONCE IDs, journals, scripts, users and the audit trail. It is checked and synced before it gets its name, so FILE is a whole backup or stays as it was. Only its owner can read it, and it is not encrypted. On standard output, only the exit status tells a whole backup from a broken one.

This is the admin's command. Any node will do; a follower spares the leader the work. 'tally restore' reads the file.

` + onlineExitHelp
}

func (c *backupCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		if c.File == "-" {
			if c.JSON || isTerminal(os.Stdout) {
				return operatorError{statusUsage, errors.New("a backup on standard output needs a pipe or a file there, and no --json")}
			}
			_, err := receiveBackup(ctx, cluster, os.Stdout)
			return err
		}
		backup, err := saveBackup(ctx, cluster, c.File)
		if err != nil {
			return err
		}
		return show(c.outputFlags, backup, line("Saved %s: %s, checked, from %s at log index %d.",
			c.File, humanize.IBytes(uint64(backup.Bytes)), backup.Node, backup.Index))
	})
}

func receiveBackup(ctx context.Context, cluster remote.Cluster, out io.Writer) (remote.Backup, error) {
	received := startByteProgress("Backing up", unknownTotal)
	defer received.end()
	return cluster.Backup(ctx, io.MultiWriter(out, received))
}

// saveBackup gives path a whole backup, or leaves it alone.
func saveBackup(ctx context.Context, cluster remote.Cluster, path string) (backup remote.Backup, err error) {
	// The rename would replace a device or a link, not write through it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return backup, fmt.Errorf("%s is not a regular file; name one, or - for standard output", path)
	}
	err = archive.WriteFile(path, func(file io.Writer) (err error) {
		backup, err = receiveBackup(ctx, cluster, file)
		return err
	})
	return backup, err
}
