package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"

	"tally/cmd/tally/internal/importer"
	"tally/cmd/tally/internal/remote"
	"tally/fsm"
)

type importCmd struct {
	URL                string `arg:"" name:"source" help:"A backup: a file, s3://BUCKET/PATH or -. Or a server: redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS. Without /DB, all databases are copied."`
	Match              string `default:"*" placeholder:"GLOB" help:"Only keys that match this pattern, as in SCAN."`
	DB                 *int   `env:"-" name:"db" placeholder:"N" help:"Only this database of a backup (default: all)."`
	Replace            bool   `help:"Overwrite keys that Tally already has, unless they are sealed."`
	AllowStale         bool   `env:"-" help:"Accept a replica that is cut off from its primary or has never synced. Its counts may be out of date."`
	DryRun             bool   `help:"Read everything and count what would happen, but write nothing."`
	SourcePassword     string `env:"TALLY_SOURCE_PASSWORD" placeholder:"TEXT" help:"The source's password, instead of one in the URL."`
	SourcePasswordFile string `env:"TALLY_SOURCE_PASSWORD_FILE" placeholder:"FILE" help:"Read --source-password from a file."`
	SourceTLSCA        string `env:"TALLY_SOURCE_TLS_CA" name:"source-tls-ca" placeholder:"FILE" help:"For rediss://, trust the certificates in this PEM file instead of the system's."`
	connectionFlags
	s3Flags
	outputFlags
}

func (importCmd) Help() string {
	return `Copies each string, hash, list, set and sorted set into the database of the same number, with its deadline and those of its fields. Streams and the types of modules are counted and skipped. The source is only read.

A source that would give wrong counts is refused: one in cluster mode, one that is loading, a replica that does not hear from its primary, and a Tally cluster with seals, ONCE IDs or journals. An idle replica can take 10s to hear from its primary.

From a backup, keys come with their seals too. A prefix is not sealed if a key under it could not be copied. ONCE IDs and journals are left as they are. The whole backup is checked first, and its keys are held in memory.

Each key arrives whole or not at all, so after an interruption run the same command again. Keys are read at different moments: for exact counts, stop the source's writers first.

Exit status: 0 done, 1 failed, 2 bad usage, 4 no node answers and serves, 5 the source or either password was refused before anything was copied, 7 done but for keys that were too large, kept changing or were refused by a journal.`
}

func (c *importCmd) Run(ctx context.Context) error {
	return c.run(ctx, func(cluster remote.Cluster) error {
		options, err := c.options(cluster)
		if err != nil {
			return operatorError{statusUsage, err}
		}
		report, err := c.copyKeys(ctx, options)
		if err != nil && report.Counts == (importer.Counts{}) {
			return err
		}
		if err := show(c.outputFlags, report, importText(report)); err != nil {
			return err
		}
		if err != nil {
			// Whatever the cause, "refused" and "unavailable" would promise that nothing was changed.
			return operatorError{statusFailure, fmt.Errorf("the import stopped early, and is safe to run again: %w", cmp.Or(context.Cause(ctx), err))}
		}
		if missed := report.Missed(); missed > 0 {
			return operatorError{statusIncomplete, fmt.Errorf("%d of the keys can't be copied", missed)}
		}
		return nil
	})
}

func (c *importCmd) copyKeys(ctx context.Context, options importer.Options) (_ importer.Report, err error) {
	var backup *fsm.Machine
	if c.fromBackup() {
		if backup, err = c.loadBackup(ctx); err != nil {
			return importer.Report{}, err
		}
	}
	bar := startProgress("Importing", unknownTotal, progressbar.OptionShowCount())
	defer bar.end()
	if options.Progress = bar.set; backup != nil {
		return importer.RunFromBackup(ctx, backup, options)
	}
	return importer.Run(ctx, options)
}

func (c *importCmd) options(cluster remote.Cluster) (importer.Options, error) {
	options := importer.Options{Target: cluster, Match: c.Match, Replace: c.Replace, AllowStale: c.AllowStale, DryRun: c.DryRun}
	if c.fromBackup() {
		return c.backupOptions(options)
	} else if c.DB != nil {
		return options, errors.New("--db is for a backup; for a server, end its URL with /DB")
	}
	var err error
	if options.Source, err = importer.ParseURL(c.URL); err != nil {
		return options, err
	}
	if c.SourcePassword != "" || c.SourcePasswordFile != "" {
		if options.Source.Password != "" {
			return options, errors.New("the URL has a password too; to give only a user there, write USER:@HOST")
		}
		if options.Source.Password, err = readSecret("source-password", c.SourcePassword, c.SourcePasswordFile); err != nil {
			return options, err
		}
	}
	if options.Source.TLS {
		options.SourceTLS, err = clientTLS("source-tls-ca", c.SourceTLSCA)
	} else if c.SourceTLSCA != "" {
		err = errors.New("--source-tls-ca needs a rediss:// URL")
	}
	return options, err
}

var skipReasons = map[importer.Outcome]string{
	importer.Unsupported:  "of a type that the cluster lacks (a stream, a module's, or before feature level 2 any but a string or a hash)",
	importer.Vanished:     "expired, or deleted during the import",
	importer.Sealed:       "sealed in Tally",
	importer.TooLarge:     "too large (a value of about 16 MiB, a hash past 2 million fields, or a key past 512 MiB to 1 GiB)",
	importer.Changing:     "changed at every attempt to read it",
	importer.JournalLimit: "past the limits of the journal that covers it in Tally (such as a list, or a value over 64 KiB)",
}

func importText(report importer.Report) string {
	row := func(name string, counts importer.Counts) []string {
		return []string{name, strconv.FormatInt(counts.Copied, 10), strconv.FormatInt(counts.Kept, 10), strconv.FormatInt(counts.Skipped, 10)}
	}
	rows := [][]string{{"TYPE", "COPIED", "KEPT", "SKIPPED"}}
	for _, name := range slices.Sorted(maps.Keys(report.Types)) {
		rows = append(rows, row(name, report.Types[name]))
	}
	text := table(append(rows, row("total", report.Counts)))
	if report.Kept > 0 {
		text += line("Kept %d: already in Tally (--replace overwrites)", report.Kept)
	}
	for _, reason := range slices.Sorted(maps.Keys(report.Reasons)) {
		text += line("Skipped %d: %s", report.Reasons[reason], skipReasons[reason])
		for _, example := range report.Examples {
			if example.Reason == reason {
				text += line("  database %d, key %q", example.Database, example.Key)
			}
		}
	}
	if report.SealedPrefixes > 0 {
		text += line("Sealed %s", english.Plural(int(report.SealedPrefixes), "prefix", "prefixes"))
	}
	for _, note := range report.Notes {
		text += line("%s", note)
	}
	if report.DryRun {
		text += "This was a dry run: nothing was written.\n"
	}
	return text
}
