package admin

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"tally/cmd/tally/internal/export"
	"tally/fsm"
)

// auditPageRecords is how many records are sent, and aligned in a table, at a time.
const auditPageRecords = 256

var auditColumns = []string{"time", "user", "address", "action", "database", "details"}

func (a *Admin) audit(ctx context.Context, args []string, out io.Writer) error {
	format, fromMs, err := parseAudit(args)
	if err != nil {
		return err
	}
	return a.stream(ctx, a.audits, out, func(snapshot *fsm.Snapshot, pieces *pieceWriter) (count int64, err error) {
		if err := allow(ctx, snapshot, "AUDIT"); err != nil {
			return 0, err
		}
		if snapshot.Level() < fsm.UsersLevel {
			return 0, errorReply(CodeRefused + " the audit trail begins once every member is upgraded; see 'tally status'")
		}
		rows := export.NewEntryWriter(pieces, format, auditColumns)
		rows.WordsColumn = "details"
		var page []export.Entry
		lastMs, place := int64(-1), 0
		err = snapshot.EachAudit(fromMs, func(record fsm.AuditRecord) (err error) {
			if place++; record.TimeMs != lastMs {
				lastMs, place = record.TimeMs, 0
			}
			count++
			if page = append(page, auditEntry(record, place)); len(page) == auditPageRecords {
				err, page = rows.Write(page), page[:0]
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		return count, rows.Write(page)
	})
}

func auditEntry(record fsm.AuditRecord, place int) export.Entry {
	fields := map[string]string{"action": record.Action}
	if record.Actor.User != "" {
		fields["user"] = record.Actor.User
	}
	if record.Actor.Addr.IsValid() {
		fields["address"] = record.Actor.Addr.String()
	}
	if record.DB != fsm.NoDB {
		fields["database"] = strconv.Itoa(record.DB)
	}
	if len(record.Details) > 0 {
		words := make([]string, len(record.Details))
		for i, detail := range record.Details {
			words[i] = export.TableCell(detail)
		}
		fields["details"] = strings.Join(words, " ")
	}
	return export.Entry{ID: fmt.Sprintf("%d-%d", record.TimeMs, place), Fields: fields}
}

func parseAudit(args []string) (format export.Format, fromMs int64, err error) {
	format = export.CSV
	for option := range slices.Chunk(args, 2) {
		switch name := strings.ToUpper(option[0]); {
		case len(option) == 2 && name == "FORMAT":
			if format = export.Format(strings.ToLower(option[1])); format != export.Table && format != export.CSV && format != export.JSONL {
				return format, 0, errorReply("ERR FORMAT must be table, csv or jsonl")
			}
		case len(option) == 2 && name == "FROM":
			if fromMs, err = strconv.ParseInt(option[1], 10, 64); err != nil {
				return format, 0, errorReply("ERR FROM must be a time in Unix milliseconds")
			}
		default:
			return format, 0, errSyntax
		}
	}
	return format, fromMs, nil
}
