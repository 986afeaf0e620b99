package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/remote"
	"tally/fsm"
)

type historyCmd struct {
	Key   string   `arg:"" help:"A key that a journal covers."`
	Field *string  `env:"-" placeholder:"F" help:"Only this field of a hash, or this member."`
	From  *instant `env:"-" placeholder:"TIME" help:"Only records of this time or later: RFC 3339, or Unix milliseconds."`
	To    *instant `env:"-" placeholder:"TIME" help:"Only records of this time or earlier."`
	recordFlags
	databaseFlags
}

func (historyCmd) Help() string {
	return "Prints each change to a key that its journal keeps, the oldest first.\n\n" + recordsHelp + "\n\n" + onlineExitHelp
}

func (c *historyCmd) Run(ctx context.Context) error {
	if c.From != nil && c.To != nil && *c.From > *c.To {
		return operatorError{statusUsage, errors.New("--from is later than --to")}
	}
	bound := func(at *instant) string {
		if at == nil {
			return ""
		}
		return strconv.FormatInt(int64(*at), 10)
	}
	out := c.writer("time", "op", "field", "old", "new", "by", "command", "user", "once", "reason")
	return c.runIn(ctx, func(db *remote.Database) error {
		return db.History(ctx, c.Key, remote.HistoryOptions{Field: c.Field, From: bound(c.From), To: bound(c.To)}, out.Write)
	})
}

// recordFlags choose the form of journal records.
type recordFlags struct {
	Format export.Format `default:"table" enum:"table,csv,jsonl" help:"table, csv or jsonl."`
}

const recordsHelp = `A table shows "-" for what doesn't apply, and quotes text with spaces or control characters. CSV and JSON Lines have every field of a record, with its id and time, and guard text as "tally export" does.`

func (f recordFlags) writer(tableColumns ...string) *export.EntryWriter {
	var out io.Writer = os.Stdout
	if isTerminal(os.Stdout) {
		out = terminalRows{}
	}
	if f.Format == export.Table {
		return export.NewEntryWriter(out, f.Format, tableColumns)
	}
	return export.NewEntryWriter(out, f.Format, []string{
		"id", "time", "op", "key", "field", "prefix", "old", "new", "type", "deadline", "by", "command", "user", "once", "reason",
	})
}

// databaseFlags say how to reach one database of a running cluster.
type databaseFlags struct {
	DB int `name:"db" placeholder:"N" help:"The database (default: 0)."`
	connectionFlags
}

func (f *databaseFlags) runIn(ctx context.Context, work func(*remote.Database) error) error {
	if err := checkDB(f.DB); err != nil {
		return err
	}
	return f.run(ctx, func(cluster remote.Cluster) error {
		db := cluster.Database(f.DB)
		defer db.Close()
		return work(db)
	})
}

func checkDB(db int) error {
	if db < 0 || db >= fsm.Databases {
		return operatorError{statusUsage, fmt.Errorf("--db must be from 0 to %d", fsm.Databases-1)}
	}
	return nil
}
