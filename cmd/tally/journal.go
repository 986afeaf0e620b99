package main

import (
	"context"
	"errors"
	"regexp"
	"strconv"

	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/remote"
)

type journalCmd struct {
	Create journalCreateCmd `cmd:"" help:"Record every change to the keys with a prefix, or change how long records are kept."`
	List   journalListCmd   `cmd:"" help:"List a database's journals."`
	Drop   journalDropCmd   `cmd:"" help:"Delete a journal and all its records."`
	Tail   journalTailCmd   `cmd:"" help:"Print a journal's last records, or all after an ID."`
	databaseFlags
}

func (journalCmd) Help() string { return onlineExitHelp }

type journalCreateCmd struct {
	Name   string    `arg:"" help:"The journal's name."`
	Prefix string    `arg:"" help:"What its keys start with. It is no pattern, and may be empty."`
	Keep   retention `env:"-" placeholder:"400d" help:"Delete records after this many d, h, min or s (default: never)."`
	outputFlags
}

func (c *journalCreateCmd) Run(ctx context.Context, parent *journalCmd) error {
	return parent.runIn(ctx, func(db *remote.Database) error {
		if err := db.CreateJournal(ctx, c.Name, c.Prefix, int64(c.Keep)); err != nil {
			return err
		}
		return show(c.outputFlags, map[string]string{"name": c.Name},
			line("The journal %q records the keys that start with %q. Keep: %s.", c.Name, c.Prefix, c.Keep))
	})
}

type journalListCmd struct{ outputFlags }

type journalDocument struct {
	Name        string `json:"name"`
	Prefix      string `json:"prefix"`
	KeepSeconds *int64 `json:"keep_seconds"` // null for ever
	Length      int64  `json:"length"`
	SinceMs     int64  `json:"since_ms"`
}

func (c *journalListCmd) Run(ctx context.Context, parent *journalCmd) error {
	return parent.runIn(ctx, func(db *remote.Database) error {
		journals, err := db.Journals(ctx)
		if err != nil {
			return err
		}
		documents, rows := []journalDocument{}, [][]string{{"NAME", "PREFIX", "KEEP", "RECORDS", "SINCE"}}
		for _, j := range journals {
			document := journalDocument{Name: j.Name, Prefix: j.Prefix, Length: j.Length, SinceMs: j.SinceMs}
			if j.KeepSeconds > 0 {
				document.KeepSeconds = &j.KeepSeconds
			}
			documents = append(documents, document)
			rows = append(rows, []string{
				export.TableCell(j.Name), export.TableCell(j.Prefix), retention(j.KeepSeconds).String(),
				strconv.FormatInt(j.Length, 10), export.TimeText(j.SinceMs),
			})
		}
		return show(c.outputFlags, documents, table(rows))
	})
}

type journalDropCmd struct {
	Name string `arg:"" help:"The journal's name."`
	outputFlags
}

func (c *journalDropCmd) Run(ctx context.Context, parent *journalCmd) error {
	return parent.runIn(ctx, func(db *remote.Database) error {
		if err := db.DropJournal(ctx, c.Name); err != nil {
			return err
		}
		return show(c.outputFlags, map[string]string{"name": c.Name}, line("Dropped the journal %q.", c.Name))
	})
}

const tailRecords = 10

var recordID = regexp.MustCompile(`^\d+(-\d+)?$`)

type journalTailCmd struct {
	Name   string  `arg:"" help:"The journal's name."`
	From   *string `env:"-" placeholder:"ID" help:"Print all records after this ID. 0 is for all that are kept."`
	Follow bool    `env:"-" help:"Go on printing new records until interrupted, through any of --addr."`
	recordFlags
}

func (journalTailCmd) Help() string {
	return "Without --from it starts with the last 10 records. It fails if records that it should print next are gone.\n\n" + recordsHelp
}

func (c *journalTailCmd) Run(ctx context.Context, parent *journalCmd) error {
	if c.From != nil && !recordID.MatchString(*c.From) {
		return operatorError{statusUsage, errors.New("--from takes a record's ID, such as 1793491200000-0, or 0")}
	}
	return parent.runIn(ctx, func(db *remote.Database) error {
		if err := c.tail(ctx, db); !c.Follow || ctx.Err() == nil {
			return err
		}
		return nil // that is how following ends
	})
}

func (c *journalTailCmd) tail(ctx context.Context, db *remote.Database) (err error) {
	out := c.writer("id", "time", "op", "key", "field", "prefix", "old", "new", "by", "command", "user", "once", "reason")
	var page []export.Entry
	seen := "0"
	if c.From == nil {
		page, err = db.Newest(ctx, c.Name, tailRecords)
	} else {
		seen = *c.From
		page, err = db.ReadAfter(ctx, c.Name, seen, false)
	}
	for ; err == nil; page, err = db.ReadAfter(ctx, c.Name, seen, c.Follow) {
		if err := out.Write(page); err != nil || !c.Follow && (c.From == nil || len(page) == 0) {
			return err
		}
		if len(page) > 0 {
			seen = page[len(page)-1].ID
		}
	}
	return err
}
