package receipts

import (
	"fmt"
	"testing"
)

func TestReceiptsKeepTheirBytes(t *testing.T) {
	const digest = "0123456789abcdef"
	for want, r := range map[string]Receipt{
		"\x07\x00" + digest:         {},
		"\x07\x01\xd0\x0f" + digest: {Timed: true, TimeMs: 1000},
		"\x07\x03\x02" + digest:     {Timed: true, TimeMs: 1, OfText: true},
	} {
		r.Digest, r.DeadlineMs, r.Reply = [DigestBytes]byte([]byte(digest)), 7, []byte(":1\r\n")
		parsed, ok := parseReceipt([]byte(want + ":1\r\n"))
		if got := string(r.append(nil)); got != want+":1\r\n" || !ok || fmt.Sprint(parsed) != fmt.Sprint(r) {
			t.Errorf("%+v is stored as %q and read as %+v", r, got, parsed)
		}
	}
	for _, stored := range []string{"", "\x07", "\x07\x00short", "\x07\x04" + digest, "\x00\x00" + digest} {
		if _, ok := parseReceipt([]byte(stored)); ok {
			t.Errorf("%q is taken for a receipt", stored)
		}
	}
}
