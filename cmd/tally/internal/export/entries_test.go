package export

import (
	"strings"
	"testing"
)

func TestEntriesKeepUsersTextAsText(t *testing.T) {
	pages := [][]Entry{
		{{ID: "1000-0", Fields: map[string]string{"old": "", "new": "=1+1", "by": "-5"}}},
		{{ID: "2001-7", Fields: map[string]string{"old": "-", "new": "a\tb\n\x1b[2J\xff"}}},
	}
	for format, want := range map[Format]string{
		Table: `ID      OLD  NEW   BY
1000-0  ""   =1+1  -5
2001-7  "-"  "a\tb\n\x1b[2J\xff"  -
`,
		CSV: "id,old,new,by\n1000-0,,'=1+1,-5\n2001-7,'-,\"a\tb\n\x1b[2J\xff\",\n",
		JSONL: `{"by":"-5","id":"1000-0","new":"=1+1","old":"","time":"1970-01-01T00:00:01.000Z"}
{"id":"2001-7","new":null,"new_base64":"YQliChtbMkr/","old":"-","time":"1970-01-01T00:00:02.001Z"}
`,
	} {
		var out strings.Builder
		writer := NewEntryWriter(&out, format, []string{"id", "old", "new", "by"})
		for _, page := range pages {
			if err := writer.Write(page); err != nil {
				t.Fatal(err)
			}
		}
		if out.String() != want {
			t.Errorf("%s:\n%s\nwant:\n%s", format, &out, want)
		}
	}
}
