package frame

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/redcon"

	"tally/resp/internal/budget"
)

// pieces hands out its bytes in reads of the sizes that next gives.
type pieces struct {
	rest []byte
	next func() int
}

func (p *pieces) Read(into []byte) (int, error) {
	if len(p.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(into, p.rest[:min(len(p.rest), p.next())])
	p.rest = p.rest[n:]
	return n, nil
}

func every(size int) func() int { return func() int { return size } }

// drain reads to the end, and gives the error that stopped it unless that is io.EOF.
func drain(r *Reader, source io.Reader, authenticated bool, visit func(args [][]byte)) error {
	for {
		args, err := r.Next(authenticated)
		if args != nil && err == nil {
			visit(args)
			continue
		}
		if err == nil {
			err = r.MakeRoom()
		}
		if err == nil {
			err = r.Fill(source)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// parse renders the commands in input, and then any error.
func parse(input string, authenticated bool, sizes func() int) string {
	var out []byte
	err := drain(NewReader(budget.NewPool(PoolBytes)), &pieces{[]byte(input), sizes}, authenticated, func(args [][]byte) {
		out = fmt.Appendf(out, "%q", args)
	})
	if err != nil {
		out = append(out, err.Error()...)
	}
	return string(out)
}

var samples = map[string]string{
	"*1\r\n$4\r\nPING\r\n":                   `["PING"]`,
	"*2\r\n$0\r\n\r\n$2\r\n\r\n\r\nb\n":      `["" "\r\n"]["b"]`,
	"*0\r\n*-1\r\n\r\n\n \t \r\na\r\n":       `["a"]`,
	"*2\r\n$1\r\na\r\n$5\r\nab":              ``,
	"  set \t a   b \r\n":                    `["set" "a" "b"]`,
	`a "b c" 'd e' "" f"g h"` + "\n":         `["a" "b c" "d e" "" "fg h"]`,
	`"\x41\xzz\n\r\t\b\a\"\\\q"` + "\n":      `["Axzz\n\r\t\b\a\"\\q"]`,
	`'a\'b\n"'` + "\n":                       `["a'b\\n\""]`,
	"$3 a b\r\n":                             `["$3" "a" "b"]`,
	`set k "HTTP/1.1"` + "\r\nposter\r\n":    `["set" "k" "HTTP/1.1"]["poster"]`,
	`a "b` + "\n":                            string(errQuotes),
	`a "b"c` + "\n":                          string(errQuotes),
	`a "b\` + "\n":                           string(errQuotes),
	"SET /k HTTP/1.1\r\n":                    string(errHTTP),
	"post / x y\r\n":                         string(errHTTP),
	"a\r\nHost: b\r\nc\r\n":                  `["a"]` + string(errHTTP),
	"*\r\n":                                  string(errCount),
	"*x\r\n":                                 string(errCount),
	"*01\r\n":                                string(errCount),
	"*-0\r\n":                                string(errCount),
	"*+1\r\n":                                string(errCount),
	"*1\n":                                   string(errCount),
	"*1\rx":                                  string(errCount),
	"*1048576\r\n":                           ``,
	"*1048577\r\n":                           string(errManyArguments),
	"*9223372036854775807\r\n":               string(errManyArguments),
	"*1\r\n:1\r\n":                           "ERR Protocol error: expected '$', got ':'",
	"*1\r\n$-1\r\n":                          string(errLength),
	"*1\r\n$-2\r\n":                          string(errLength),
	"*1\r\n$1\r\nabc":                        string(errBulkEnd),
	"*1\r\n$16777216\r\n":                    string(errLargeCommand),
	"*1\r\n$9223372036854775807\r\n":         string(errLargeCommand),
	"*1\r\n$99999999999999999999999\r\n\r\n": string(errLargeCommand),
}

func TestSamplesParseAlikeWholeAndByteByByte(t *testing.T) {
	for input, want := range samples {
		for _, size := range []int{1, len(input)} {
			if got := parse(input, true, every(size)); got != want {
				t.Errorf("%q in reads of %d: got %s, want %s", input, size, got, want)
			}
		}
	}
}

// commandOf gives a command of exactly that many bytes.
func commandOf(size int) string {
	length := size - len(fmt.Sprintf("*1\r\n$%d\r\n\r\n", size))
	return fmt.Sprintf("*1\r\n$%d\r\n%s\r\n", length, strings.Repeat("x", length))
}

func TestEachLimitIsExact(t *testing.T) {
	line := func(size int) string { return strings.Repeat("x", size) }
	for _, test := range []struct {
		fits, tooLarge string
		authenticated  bool
		want           error
	}{
		{commandOf(MaxCommandBytes), commandOf(MaxCommandBytes + 1), true, errLargeCommand},
		{commandOf(MaxUnauthenticatedBytes), commandOf(MaxUnauthenticatedBytes + 1), false, errUnauthenticated},
		{line(MaxUnauthenticatedBytes-1) + "\n", line(MaxUnauthenticatedBytes), false, errUnauthenticated},
		{line(MaxInlineBytes) + "\r\n", line(MaxInlineBytes + 2), true, errLargeInline},
		{line(MaxInlineBytes) + "\n", line(MaxInlineBytes+1) + "\n", true, errLargeInline},
		{"*1048576\r\n" + strings.Repeat("$0\r\n\r\n", MaxArguments), "*1048577\r\n", true, errManyArguments},
	} {
		pool, commands := budget.NewPool(PoolBytes), 0
		r := NewReader(pool)
		// In reads this small, a parser that started again each time would not finish.
		err := drain(r, &pieces{[]byte(test.fits + test.tooLarge), every(100)}, test.authenticated, func([][]byte) { commands++ })
		if commands != 1 || !errors.Is(err, test.want) {
			t.Errorf("got %d commands and %v, want 1 and %v", commands, err, test.want)
		}
		if r.Close(); pool.UsedBytes() != 0 {
			t.Errorf("%d bytes are still taken", pool.UsedBytes())
		}
	}
}

func TestMemoryFollowsTheBytesThatArrive(t *testing.T) {
	pool, large := budget.NewPool(3<<20), commandOf(2<<20)
	feed := func(r *Reader, input string) error {
		return drain(r, strings.NewReader(input), true, func([][]byte) {})
	}
	first := NewReader(pool)
	if err := feed(first, large[:100]); err != nil || pool.UsedBytes() != 0 {
		t.Fatalf("an announced length took %d bytes (%v)", pool.UsedBytes(), err)
	}
	if err := feed(first, large[100:len(large)-1]); err != nil || !first.Held() {
		t.Fatalf("a large command took nothing (%v)", err)
	}
	if err := feed(NewReader(pool), commandOf(freeBytes)); err != nil {
		t.Errorf("a small command got %v", err)
	}
	second := NewReader(pool)
	if err := feed(second, large); !errors.Is(err, ErrNoMemory) {
		t.Errorf("a second large command got %v", err)
	}
	second.Close()
	if err := feed(first, "\n"); err != nil || pool.UsedBytes() > pipelineBufferBytes {
		t.Errorf("%d bytes are taken after the command (%v)", pool.UsedBytes(), err)
	}
	if first.Shrink(); first.Grown() || pool.UsedBytes() != 0 {
		t.Errorf("%d bytes are taken by an idle reader", pool.UsedBytes())
	}
}

func FuzzAnyCutGivesTheSameCommands(f *testing.F) {
	for input := range samples {
		f.Add(input, uint64(len(input)), true)
	}
	f.Add(commandOf(2*smallBufferBytes)+"a b\r\n", uint64(1), false)
	f.Fuzz(func(t *testing.T, input string, seed uint64, authenticated bool) {
		random := rand.New(rand.NewPCG(seed, 0))
		whole := parse(input, authenticated, every(len(input)))
		for _, sizes := range []func() int{every(1), func() int { return 1 + random.IntN(16) }} {
			if cut := parse(input, authenticated, sizes); cut != whole {
				t.Fatalf("whole: %s\ncut:   %s", whole, cut)
			}
		}
	})
}

func FuzzEncodedArgumentsComeBack(f *testing.F) {
	f.Add([]byte("INCR key"))
	f.Add([]byte("\r\n *1\r\n  $"))
	f.Fuzz(func(t *testing.T, words []byte) {
		want := bytes.Split(words, []byte(" "))
		input := redcon.AppendArray(nil, len(want))
		for _, arg := range want {
			input = redcon.AppendBulk(input, arg)
		}
		if got := parse(string(input), true, every(7)); got != fmt.Sprintf("%q", want) {
			t.Fatalf("got %s, want %q", got, want)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	const depth = 16
	for name, command := range map[string]string{
		"array":  "*2\r\n$4\r\nINCR\r\n$16\r\ncounter:00012345\r\n",
		"inline": "INCR counter:00012345\r\n",
	} {
		b.Run(name, func(b *testing.B) {
			pipeline, source := slices.Repeat([]byte(command), depth), new(bytes.Reader)
			r := NewReader(budget.NewPool(PoolBytes))
			b.ReportAllocs()
			for b.Loop() {
				source.Reset(pipeline)
				if err := drain(r, source, true, func([][]byte) {}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(depth*b.N), "ns/command")
		})
	}
}
