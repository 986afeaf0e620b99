package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/remote"
	"tally/internal/printable"
)

type exportCmd struct {
	Match         string        `default:"*" placeholder:"GLOB" help:"Only keys that match this pattern, as in SCAN."`
	DB            *int          `name:"db" placeholder:"N" help:"Only this database (default: all)."`
	Format        export.Format `default:"csv" enum:"csv,jsonl" help:"csv or jsonl."`
	RequireSealed bool          `help:"Fail, and write no row, if a matching key is not sealed."`
	At            *instant      `env:"-" placeholder:"TIME" help:"Write what an export would have given then, from the journals: RFC 3339, or Unix milliseconds."`
	connectionFlags
}

func (exportCmd) Help() string {
	return `Writes one point in time to standard output while writes go on: a row for each string, each field of a hash and each member of a list, set or sorted set, in no particular order, with database, key, field, value, deadline_ms (Unix time; the earlier of the key's and the field's) and sealed. A list's element has its index as the field. A set's member is the field, and its score in a sorted set the value. A sealed key that doesn't exist has a row without a value.

In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe, as does text that starts with one; negative numbers stay numbers. JSON Lines is exact: values are strings, and bytes that are not UTF-8 appear as key_base64, field_base64 or value_base64.

--at is refused if the time is in the future, if a matching key has no journal, or if a journal doesn't reach back that far. It can't know of a key without a journal that has since been deleted.

Use the output only if the exit status is 0.

` + onlineExitHelp
}

func (c *exportCmd) Run(ctx context.Context) error {
	options := export.Options{Format: c.Format, Match: c.Match, DB: export.AllDatabases, RequireSealed: c.RequireSealed, AtMs: (*int64)(c.At)}
	if c.DB != nil {
		if err := checkDB(*c.DB); err != nil {
			return err
		}
		options.DB = *c.DB
	}
	return c.run(ctx, func(cluster remote.Cluster) error {
		var out io.Writer = terminalRows{}
		if !isTerminal(os.Stdout) {
			written := startByteProgress("Exporting", unknownTotal)
			defer written.end()
			out = io.MultiWriter(os.Stdout, written)
		}
		if _, err := cluster.Export(ctx, out, options); err != nil {
			return fmt.Errorf("the export is not whole: %w", err)
		}
		return nil
	})
}

// terminalRows shows rows with their control characters escaped.
type terminalRows struct{}

func (terminalRows) Write(rows []byte) (int, error) {
	_, err := os.Stdout.WriteString(printable.Lines(string(rows)))
	return len(rows), err
}
