package remote

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/redisconn"
)

const (
	pageRecords = "1000"
	// HISTORY refuses a page that would pass the reply limit. This many fit, at the largest values.
	historyPageRecords = "100"
)

// Journal is a journal as JOURNAL LIST describes it.
type Journal struct {
	Name, Prefix        string
	KeepSeconds, Length int64 // KeepSeconds is 0 for ever
	SinceMs             int64
}

// CreateJournal makes a journal, or changes how long it keeps records. keepSeconds is 0 for ever.
func (d *Database) CreateJournal(ctx context.Context, name, prefix string, keepSeconds int64) error {
	args := []string{"JOURNAL", "CREATE", name, prefix}
	if keepSeconds > 0 {
		args = append(args, "KEEP", strconv.FormatInt(keepSeconds, 10))
	}
	_, err := d.repeat(ctx, args...)
	return err
}

// DropJournal deletes a journal and its records.
func (d *Database) DropJournal(ctx context.Context, name string) error {
	_, err := d.do(ctx, "JOURNAL", "DROP", name)
	return err
}

// Journals lists the database's journals.
func (d *Database) Journals(ctx context.Context) (journals []Journal, err error) {
	answer, err := d.repeat(ctx, "JOURNAL", "LIST")
	for _, item := range answer.Items {
		facts := pairs(item)
		journals = append(journals, Journal{
			Name: facts["name"].Text, Prefix: facts["prefix"].Text,
			KeepSeconds: facts["keep"].Int, Length: facts["length"].Int, SinceMs: facts["since"].Int,
		})
	}
	return journals, err
}

// HistoryOptions select among a key's records.
type HistoryOptions struct {
	Field    *string // nil for all
	From, To string  // as XRANGE takes them; empty for no bound
}

// History hands over a key's records up to the call, a page at a time. There is at least one page, which may be empty.
func (d *Database) History(ctx context.Context, key string, options HistoryOptions, page func([]export.Entry) error) error {
	read := func(from, to string, more ...string) ([]export.Entry, error) {
		args := append([]string{"HISTORY", key, "FROM", from, "TO", to}, more...)
		if options.Field != nil {
			args = append(args, "FIELD", *options.Field)
		}
		answer, err := d.repeat(ctx, args...)
		return entries(answer), err
	}
	from := cmp.Or(options.From, "-")
	newest, err := read(from, cmp.Or(options.To, "+"), "REV", "COUNT", "1")
	if err != nil {
		return err
	} else if len(newest) == 0 {
		return page(nil)
	}
	for {
		found, err := read(from, newest[0].ID, "COUNT", historyPageRecords)
		if err != nil {
			return err
		}
		if err := page(found); err != nil || len(found) == 0 || found[len(found)-1].ID == newest[0].ID {
			return err
		}
		from = "(" + found[len(found)-1].ID
	}
}

// Newest gives a journal's last records, the oldest first.
func (d *Database) Newest(ctx context.Context, name string, count int) ([]export.Entry, error) {
	answer, err := d.repeat(ctx, "XREVRANGE", name, "+", "-", "COUNT", strconv.Itoa(count))
	found := entries(answer)
	slices.Reverse(found)
	return found, err
}

// ReadAfter gives the next page of a journal, which is empty at its end. If wait is set, it waits a while for a record.
func (d *Database) ReadAfter(ctx context.Context, name, id string, wait bool) ([]export.Entry, error) {
	args := []string{"XREAD", "COUNT", pageRecords}
	if wait {
		args = append(args, "BLOCK", strconv.FormatInt(max(d.cluster.Options.Timeout.Milliseconds()/2, 1), 10))
	}
	answer, err := d.repeat(ctx, append(args, "STREAMS", name, id)...)
	if len(answer.Items) != 1 || len(answer.Items[0].Items) != 2 {
		return nil, err
	}
	return entries(answer.Items[0].Items[1]), err
}

func entries(list redisconn.Value) (found []export.Entry) {
	for _, item := range list.Items {
		if len(item.Items) == 2 {
			entry := export.Entry{ID: item.Items[0].Text, Fields: map[string]string{}}
			for name, value := range pairs(item.Items[1]) {
				entry.Fields[name] = value.Text
			}
			found = append(found, entry)
		}
	}
	return found
}

// pairs reads a map, which RESP2 gives as a flat array.
func pairs(flat redisconn.Value) map[string]redisconn.Value {
	byName := map[string]redisconn.Value{}
	for i := 1; i < len(flat.Items); i += 2 {
		byName[flat.Items[i-1].Text] = flat.Items[i]
	}
	return byName
}
