package rig

import (
	"io"
	"strings"
	"testing"

	"tally/internal/client"
)

func TestAuditFindsEachKindOfWrongCount(t *testing.T) {
	type reply struct{ value, floor int64 }
	two := []reply{{1, 0}, {2, 1}}
	for name, c := range map[string]struct {
		replies []reply
		failure error
		total   int64
		want    string
	}{
		"exact":                  {replies: two, total: 2},
		"open and applied":       {replies: two, failure: io.EOF, total: 3},
		"unknown and applied":    {replies: two, failure: client.Error("UNKNOWN outcome"), total: 3},
		"unknown and not":        {replies: two, failure: client.Error("UNKNOWN outcome"), total: 2},
		"refused but applied":    {replies: two, failure: client.Error("TRYAGAIN later"), total: 3, want: "above"},
		"counted twice":          {replies: two, total: 3, want: "above"},
		"lost":                   {replies: two, total: 1, want: "but 2 was acknowledged"},
		"same reply":             {replies: []reply{{1, 0}, {1, 0}}, total: 2, want: "two INCRs"},
		"backward":               {replies: []reply{{2, 0}, {1, 2}}, total: 2, want: "sent after"},
		"nothing ever succeeded": {failure: io.EOF, want: "no INCR"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger()
			for _, r := range c.replies {
				l.acknowledge("n1", r.value, r.floor)
			}
			if c.failure != nil {
				l.fail("n1", c.failure)
			}
			err := l.audit(c.total)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("audit says %v, want %q", err, c.want)
			}
		})
	}
}
