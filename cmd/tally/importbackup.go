package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"tally/cmd/tally/internal/archive"
	"tally/cmd/tally/internal/importer"
	"tally/fsm"
)

// fromBackup reports whether the source is a backup, and not a server.
func (c *importCmd) fromBackup() bool { return archive.IsS3(c.URL) || !strings.Contains(c.URL, "://") }

func (c *importCmd) backupOptions(options importer.Options) (importer.Options, error) {
	options.Source.DB = importer.AllDatabases
	if c.DB != nil {
		if options.Source.DB = *c.DB; *c.DB < 0 || *c.DB >= fsm.Databases {
			return options, fmt.Errorf("--db must be from 0 to %d", fsm.Databases-1)
		}
	}
	// It may be a URL that lacks its scheme, with a password in it, so it is not repeated.
	if _, err := os.Stat(c.URL); errors.Is(err, os.ErrNotExist) && c.URL != "-" && !archive.IsS3(c.URL) {
		return options, errors.New("the source is no file, and no URL such as redis://HOST:PORT or s3://BUCKET/PATH")
	}
	return options, nil
}

// loadBackup reads and checks all of the backup, so that a damaged one writes nothing.
func (c *importCmd) loadBackup(ctx context.Context) (*fsm.Machine, error) {
	backup := fsm.New()
	if err := c.readBackup(ctx, c.URL, "Reading", backup.RestoreWithoutLedger); err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", shownPlace(c.URL), err)
	}
	return backup, nil
}
