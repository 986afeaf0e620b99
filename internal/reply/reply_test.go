package reply

import "testing"

func everyKind(p Protocol) []byte {
	out := p.Map(nil, 2)
	out = p.Set(Status(out, "a\r\nb"), 4)
	out = p.Null(p.Bool(p.Bool(Int(out, -7), true), false))
	out = Array(Error(out, "ERR no"), 4)
	out = p.BigNumber(p.Double(out, []byte("1.5")), []byte("123"))
	return Bulk(p.Verbatim(out, "txt", []byte("x\r\ny")), []byte("\r\n"))
}

func TestEachProtocolWritesItsOwnForms(t *testing.T) {
	for protocol, want := range map[Protocol]string{
		RESP2: "*4\r\n+a  b\r\n*4\r\n:-7\r\n:1\r\n:0\r\n$-1\r\n-ERR no\r\n*4\r\n$3\r\n1.5\r\n$3\r\n123\r\n$4\r\nx\r\ny\r\n$2\r\n\r\n\r\n",
		RESP3: "%2\r\n+a  b\r\n~4\r\n:-7\r\n#t\r\n#f\r\n_\r\n-ERR no\r\n*4\r\n,1.5\r\n(123\r\n=8\r\ntxt:x\r\ny\r\n$2\r\n\r\n\r\n",
	} {
		if got := string(everyKind(protocol)); got != want {
			t.Errorf("wrote %q, want %q", got, want)
		}
		if got := string(protocol.Convert(nil, everyKind(RESP3))); got != want {
			t.Errorf("converted to %q, want %q", got, want)
		}
		if first, rest := Cut(OK(everyKind(protocol))); string(first) != want || string(rest) != "+OK\r\n" {
			t.Errorf("cut into %q and %q", first, rest)
		}
	}
}
