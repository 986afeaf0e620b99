package export

import (
	"encoding/csv"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"tally/fsm"
)

type records []fsm.Record

func (r records) Each(visit func(fsm.Record) error) error {
	for _, record := range r {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

func counter(key, value string) fsm.Record {
	return fsm.Record{Key: []byte(key), Value: []byte(value), Type: fsm.TypeString}
}

func text(t *testing.T, source records, options Options) string {
	t.Helper()
	var out strings.Builder
	if _, err := Write(&out, source, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var sample = records{
	counter("low", "-9223372036854775808"),
	{DB: 3, Key: []byte("h"), Field: []byte(""), Value: []byte("a,\"b\"\n"), Type: fsm.TypeHash, DeadlineMs: math.MaxInt64},
	{DB: 3, Key: []byte("closed"), Type: fsm.TypeNone, Sealed: true},
	{DB: 15, Key: []byte("k\xff"), Field: []byte("\x80"), Value: []byte("\x00\xfe"), Type: fsm.TypeHash},
}

func TestFormats(t *testing.T) {
	for format, want := range map[Format]string{
		CSV: "database,key,field,value,deadline_ms,sealed\n" +
			"0,low,,-9223372036854775808,,false\n" +
			"3,h,,\"a,\"\"b\"\"\n\",9223372036854775807,false\n" +
			"3,closed,,,,true\n" +
			"15,k\xff,\x80,\x00\xfe,,false\n",
		JSONL: `{"database":0,"key":"low","field":null,"value":"-9223372036854775808","deadline_ms":null,"sealed":false}
{"database":3,"key":"h","field":"","value":"a,\"b\"\n","deadline_ms":9223372036854775807,"sealed":false}
{"database":3,"key":"closed","field":null,"value":null,"deadline_ms":null,"sealed":true}
{"database":15,"key":null,"key_base64":"a/8=","field":null,"field_base64":"gA==","value":null,"value_base64":"AP4=","deadline_ms":null,"sealed":false}
`,
	} {
		if got := text(t, sample, Options{Format: format, Match: "*", DB: AllDatabases}); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", format, got, want)
		}
	}
}

func TestSelection(t *testing.T) {
	for _, c := range []struct {
		match string
		db    int
		rows  int64
	}{{"*", AllDatabases, 4}, {"*", 0, 1}, {"*", 3, 2}, {"*lo*", AllDatabases, 2}, {"*lo*", 3, 1}, {"", AllDatabases, 0}} {
		var out strings.Builder
		rows, err := Write(&out, sample, Options{Format: JSONL, Match: c.match, DB: c.db})
		if err != nil || rows != c.rows || int64(strings.Count(out.String(), "\n")) != rows {
			t.Errorf("%+v: %d rows, %v:\n%s", c, rows, err, out.String())
		}
	}
}

func TestFormulasStayText(t *testing.T) {
	for _, c := range []struct{ text, asName, asValue string }{
		{"=1+1", "'=1+1", "'=1+1"},
		{"+1", "'+1", "'+1"},
		{"@SUM(A1)", "'@SUM(A1)", "'@SUM(A1)"},
		{"-2+3", "'-2+3", "'-2+3"},
		{"-1\n=1", "'-1\n=1", "'-1\n=1"},
		{"-", "'-", "'-"},
		{"  =1", "'  =1", "'  =1"},
		{"\ufeff\x00=1", "'\ufeff\x00=1", "'\ufeff\x00=1"},
		{"\tx", "'\tx", "'\tx"},
		{"＝1", "'＝1", "'＝1"},
		{"'x", "''x", "''x"},
		{"-5", "'-5", "-5"},
		{"-0.25", "'-0.25", "-0.25"},
		{"-1e5", "'-1e5", "-1e5"},
		{"a=b", "a=b", "a=b"},
		{"", "", ""},
	} {
		record := fsm.Record{Key: []byte(c.text), Field: []byte(c.text), Value: []byte(c.text), Type: fsm.TypeHash}
		rows, err := csv.NewReader(strings.NewReader(text(t, records{record}, Options{Format: CSV, Match: "*"}))).ReadAll()
		if want := []string{c.asName, c.asName, c.asValue}; err != nil || len(rows) != 2 || !slices.Equal(rows[1][1:4], want) {
			t.Errorf("%q gave %q, %v; want the cells %q", c.text, rows, err, want)
		}
	}
}

type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) { return len(data), w(data) }

func TestStreamsWholeRowsEvenWhenNothingMatches(t *testing.T) {
	source := records(slices.Repeat([]fsm.Record{counter("key", "1")}, 3*chunkRecords))
	for _, match := range []string{"*", "other"} {
		writes := 0
		_, err := Write(writerFunc(func(data []byte) error {
			if writes++; len(data) > 2*chunkBytes || (len(data) > 0 && data[len(data)-1] != '\n') {
				t.Fatalf("a write of %d bytes is too large or ends inside a row", len(data))
			}
			return nil
		}), source, Options{Format: CSV, Match: match})
		if err != nil || writes < 3 {
			t.Errorf("match %q: %d writes, %v", match, writes, err)
		}
	}
}

func TestWriteErrorEndsTheExport(t *testing.T) {
	full := errors.New("disk full")
	if _, err := Write(writerFunc(func([]byte) error { return full }), sample, Options{Format: CSV}); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestRequireSealedWritesAllRowsOrNone(t *testing.T) {
	closed := counter("nov:a", "1")
	closed.Sealed = true
	source := append(slices.Repeat(records{closed}, 2*chunkRecords), counter("dec:a", "2"))
	options := Options{Format: CSV, Match: "nov:*", DB: AllDatabases}
	want := text(t, source, options)
	if options.RequireSealed = true; text(t, source, options) != want {
		t.Error("the rows differ from those of a plain export")
	}
	var out strings.Builder
	options.Match = "*"
	if _, err := Write(&out, source, options); err == nil || !strings.Contains(err.Error(), `"dec:a"`) || out.Len() > 0 {
		t.Errorf("wrote %d bytes, and gave %v", out.Len(), err)
	}
}
