package script

import (
	"strings"
	"testing"

	"tally/internal/client"
	"tally/internal/reply"
)

type hostFunc func(out []byte, args [][]byte, p reply.Protocol) ([]byte, int64)

func (f hostFunc) Call(out []byte, args [][]byte, p reply.Protocol) ([]byte, int64) {
	return f(out, args, p)
}

// echoHost answers ECHO with its argument, RAW with the reply that its argument spells, and all else with 1.
var echoHost = hostFunc(func(out []byte, args [][]byte, _ reply.Protocol) ([]byte, int64) {
	switch string(args[0]) {
	case "ECHO":
		return reply.Bulk(out, args[1]), 10
	case "RAW":
		return append(out, args[1]...), 10
	}
	return reply.Int(out, 1), 10
})

// usual has the KEYS and ARGV of every test.
func usual() Invocation {
	return Invocation{Keys: [][]byte{[]byte("key")}, Args: [][]byte{[]byte("3"), []byte("two")}, Host: echoHost}
}

// eval renders a script's reply, or its compile error, as the transcripts do.
func eval(t testing.TB, r *Runner, source string, in Invocation) (rendered string, work int64) {
	t.Helper()
	return evalIn(t, Level2, r, source, in)
}

func evalIn(t testing.TB, dialect *Dialect, r *Runner, source string, in Invocation) (rendered string, work int64) {
	t.Helper()
	p, err := dialect.Compile([]byte(source))
	if err != nil {
		return strings.TrimSuffix(string(reply.Error(nil, err.Error())), "\r\n"), 0
	}
	const earlier = "+earlier\r\n"
	out, work := r.Run([]byte(earlier), p, in)
	values, err := client.Parse(out)
	if err != nil || len(values) != 2 || !strings.HasPrefix(string(out), earlier) {
		t.Fatalf("%s\ndid not append one reply: %.200q (%v)", source, out, err)
	}
	return values[1].String(), work
}

// expect runs each script, and wants the reply given without the suffix that names the script.
func expect(t *testing.T, in Invocation, cases [][2]string) {
	t.Helper()
	r := NewRunner()
	for _, c := range cases {
		got, _ := eval(t, r, c[0], in)
		if got, _, _ = strings.Cut(got, " script: "+sha1Hex([]byte(c[0]))); got != c[1] {
			t.Errorf("%.300s\n got %.300s\nwant %s", c[0], got, c[1])
		}
	}
}
