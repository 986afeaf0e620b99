package export

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tally/fsm"
)

// A chunk gathers whole rows.
type chunk struct {
	text bytes.Buffer
	add  func(fsm.Record) error
}

func newChunk(format Format) *chunk {
	c := &chunk{}
	if format == JSONL {
		encoder := json.NewEncoder(&c.text)
		encoder.SetEscapeHTML(false)
		c.add = func(record fsm.Record) error { return encoder.Encode(newJSONRow(record)) }
		return c
	}
	c.text.WriteString("database,key,field,value,deadline_ms,sealed\n")
	writer := csv.NewWriter(&c.text)
	c.add = func(record fsm.Record) error { return writer.WriteAll([][]string{csvRow(record)}) }
	return c
}

func (c *chunk) flush(out io.Writer) error {
	defer c.text.Reset()
	_, err := out.Write(c.text.Bytes())
	return err
}

var negativeNumber = regexp.MustCompile(`^-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func csvRow(record fsm.Record) []string {
	value := string(record.Value)
	if !negativeNumber.MatchString(value) {
		value = textCell(value)
	}
	deadline := ""
	if record.DeadlineMs != 0 {
		deadline = strconv.FormatInt(record.DeadlineMs, 10)
	}
	return []string{
		strconv.Itoa(record.DB), textCell(string(record.Key)), textCell(string(record.Field)),
		value, deadline, strconv.FormatBool(record.Sealed),
	}
}

// textCell puts an apostrophe before text that a spreadsheet would run. Text that already starts with one
// gets another, so that dropping one leading apostrophe always gives the original back.
func textCell(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	// Spreadsheets skip leading blanks and invisible characters, and some read full-width signs as ASCII.
	visible, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}))
	if strings.ContainsRune("'\t\r\n", first) || strings.ContainsRune("=+-@＝＋－＠", visible) {
		return "'" + text
	}
	return text
}

// Values are strings, because many JSON readers round numbers past 2^53.
// Bytes that are not UTF-8 leave the plain member null and appear in its _base64 twin.
type jsonRow struct {
	Database    int     `json:"database"`
	Key         *string `json:"key"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Field       *string `json:"field"`
	FieldBase64 []byte  `json:"field_base64,omitempty"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
	DeadlineMs  *int64  `json:"deadline_ms"`
	Sealed      bool    `json:"sealed"`
}

func newJSONRow(record fsm.Record) jsonRow {
	row := jsonRow{Database: record.DB, Sealed: record.Sealed}
	row.Key, row.KeyBase64 = textOrBytes(record.Key)
	if record.Type != fsm.TypeNone && record.Type != fsm.TypeString {
		row.Field, row.FieldBase64 = textOrBytes(record.Field)
	}
	if record.Type != fsm.TypeNone {
		row.Value, row.ValueBase64 = textOrBytes(record.Value)
	}
	if record.DeadlineMs != 0 {
		row.DeadlineMs = &record.DeadlineMs
	}
	return row
}

func textOrBytes(data []byte) (*string, []byte) {
	if !utf8.Valid(data) {
		return nil, data
	}
	return new(string(data)), nil
}
