package export

import (
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"tally/internal/printable"
)

// Table is a format for people, which only entries have.
const Table Format = "table"

// An Entry is an entry of a stream, such as a journal's record.
type Entry struct {
	ID     string // ms-seq
	Fields map[string]string
}

// TimeText gives Unix milliseconds in RFC 3339.
func TimeText(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }

// cells gives the fields, and the ID as "id" and "time".
func (e Entry) cells() map[string]string {
	digits, _, _ := strings.Cut(e.ID, "-")
	ms, _ := strconv.ParseInt(digits, 10, 64)
	cells := map[string]string{"id": e.ID, "time": TimeText(ms)}
	maps.Copy(cells, e.Fields)
	return cells
}

// An EntryWriter writes entries a page at a time. Users' text stays text in each format.
type EntryWriter struct {
	// WordsColumn names the last column if it holds words from TableCell, which a table need not quote again.
	WordsColumn string

	out     io.Writer
	format  Format
	columns []string
	begun   bool
}

// NewEntryWriter gives a writer whose tables and CSV have those columns. JSON Lines has every field.
func NewEntryWriter(out io.Writer, format Format, columns []string) *EntryWriter {
	return &EntryWriter{out: out, format: format, columns: columns}
}

// Write writes whole rows at once. The first call writes the heading too, even without entries.
func (w *EntryWriter) Write(entries []Entry) (err error) {
	var page bytes.Buffer
	switch w.format {
	case JSONL:
		err = writeJSONEntries(&page, entries)
	case CSV:
		err = csv.NewWriter(&page).WriteAll(w.rows(entries, csvEntryCell))
	default:
		err = w.writeTable(&page, entries)
	}
	if w.begun = true; err == nil {
		_, err = page.WriteTo(w.out)
	}
	return err
}

func (w *EntryWriter) rows(entries []Entry, show func(column, text string, present bool) string) (rows [][]string) {
	if !w.begun {
		rows = append(rows, w.columns)
	}
	for _, entry := range entries {
		cells, row := entry.cells(), make([]string, len(w.columns))
		for i, column := range w.columns {
			text, present := cells[column]
			row[i] = show(column, text, present)
		}
		rows = append(rows, row)
	}
	return rows
}

func csvEntryCell(_, text string, _ bool) string {
	if negativeNumber.MatchString(text) {
		return text
	}
	return textCell(text)
}

func (w *EntryWriter) writeTable(page io.Writer, entries []Entry) error {
	aligned := tabwriter.NewWriter(page, 0, 0, 2, ' ', 0)
	for i, row := range w.rows(entries, w.tableCell) {
		line := strings.Join(row, "\t")
		if i == 0 && !w.begun {
			line = strings.ToUpper(line)
		}
		fmt.Fprintln(aligned, line)
	}
	return aligned.Flush()
}

func (w *EntryWriter) tableCell(column, text string, present bool) string {
	switch {
	case !present:
		return "-"
	case column == w.WordsColumn:
		return text
	}
	return TableCell(text)
}

// TableCell quotes text that could act on a terminal, or pass for no cell or for several.
func TableCell(text string) string {
	if text == "" || text == "-" || strings.ContainsAny(text, ` "\`) || printable.Text(text) != text {
		return strconv.Quote(text)
	}
	return text
}

// writeJSONEntries treats values and bytes that are not UTF-8 as jsonRow does.
func writeJSONEntries(page io.Writer, entries []Entry) error {
	encoder := json.NewEncoder(page)
	encoder.SetEscapeHTML(false)
	for _, entry := range entries {
		members := map[string]*string{}
		for name, cell := range entry.cells() {
			var raw []byte
			if members[name], raw = textOrBytes([]byte(cell)); raw != nil {
				members[name+"_base64"] = new(base64.StdEncoding.EncodeToString(raw))
			}
		}
		if err := encoder.Encode(members); err != nil {
			return err
		}
	}
	return nil
}
