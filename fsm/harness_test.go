package fsm_test

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"

	"tally/fsm"
	"tally/internal/client"
	"tally/internal/reply"
	"tally/internal/transcript"
)

const (
	startMs    = 1_800_000_000_000
	testOrigin = 7
)

// node drives a Machine as a cluster of one would, on a clock that the test moves.
type node struct {
	t testing.TB
	*fsm.Machine
	stamp    fsm.Stamp
	sequence uint64
}

func registration(id string, boot, origin uint64) fsm.Registration {
	member := fsm.Member{ID: id, Name: "name-" + id, Level: fsm.Level, Boot: boot}
	return fsm.Registration{Member: member, Origin: origin, Seed: [16]byte{1, 2, byte(origin)}}
}

func newNode(t testing.TB) *node {
	n := newLevel1Node(t)
	n.expect(fsm.RaiseLevel(fsm.Level), fsm.OutcomeApplied)
	return n
}

func newLevel1Node(t testing.TB) *node {
	n := &node{t: t, Machine: fsm.New(), stamp: fsm.Stamp{TimeMs: startMs}}
	n.expect(registration("a", 1, testOrigin).Encode(), fsm.OutcomeApplied)
	return n
}

func (n *node) propose(proposal []byte) fsm.Result {
	n.t.Helper()
	encoded, err := n.Apply(n.Index()+1, n.stamp.Entry(proposal))
	if err != nil {
		n.t.Fatal(err)
	}
	result, err := fsm.DecodeResult(encoded)
	if err != nil {
		n.t.Fatal(err)
	}
	if panics := n.Stats().Panics; panics > 0 {
		n.t.Fatalf("%d handlers panicked", panics)
	}
	return result
}

func (n *node) expect(proposal []byte, want fsm.Outcome) fsm.Result {
	n.t.Helper()
	result := n.propose(proposal)
	if result.Outcome != want {
		n.t.Fatalf("outcome is %d, want %d", result.Outcome, want)
	}
	return result
}

func (n *node) batch(requests ...*fsm.Request) []byte {
	n.sequence++
	return fsm.Batch{Origin: testOrigin, Sequence: n.sequence, Requests: requests, Level: n.Level()}.Encode()
}

func (n *node) execute(request *fsm.Request) fsm.Response {
	n.t.Helper()
	return n.expect(n.batch(request), fsm.OutcomeApplied).Responses[0]
}

// do runs one command and renders its reply as transcripts do.
func (n *node) do(args ...string) string {
	n.t.Helper()
	request := &fsm.Request{Admin: true}
	request.Add(words(args...))
	return render(n.execute(request).Replies)
}

// check is do for a line, whose reply must start with want.
func (n *node) check(line, want string) {
	n.t.Helper()
	if got := n.do(split(line)...); !strings.HasPrefix(got, want) {
		n.t.Fatalf("%.200s gave %.200s, want %s", line, got, want)
	}
}

// load runs count commands, in as many batches as that takes.
func (n *node) load(count int, command func(i int) []string) {
	n.t.Helper()
	for from := 0; from < count; from += 1000 {
		request := &fsm.Request{}
		for i := from; i < min(from+1000, count); i++ {
			request.Add(words(command(i)...))
		}
		for request.Len() > 0 {
			request.Skip(n.execute(request).Ran)
		}
	}
}

// restart replaces the machine with one restored from its snapshot.
func (n *node) restart() {
	n.t.Helper()
	n.Machine = restored(n.t, written(n.t, n.Snapshot()))
}

func written(t testing.TB, s *fsm.Snapshot) []byte {
	t.Helper()
	var stream bytes.Buffer
	if err := s.Write(&stream); err != nil {
		t.Fatal(err)
	}
	return stream.Bytes()
}

func restored(t testing.TB, stream []byte) *fsm.Machine {
	t.Helper()
	m := fsm.New()
	if err := m.Restore(bytes.NewReader(stream)); err != nil {
		t.Fatal(err)
	}
	return m
}

func split(line string) []string {
	args, err := transcript.Split(line)
	if err != nil {
		panic(err)
	}
	return args
}

func words(args ...string) [][]byte {
	list := make([][]byte, len(args))
	for i, arg := range args {
		list[i] = []byte(arg)
	}
	return list
}

func request(lines ...string) *fsm.Request {
	r := &fsm.Request{Admin: true}
	for _, line := range lines {
		r.Add(words(split(line)...))
	}
	return r
}

func transaction(lines ...string) *fsm.Transaction {
	var tx fsm.Transaction
	for _, line := range lines {
		tx.Add(words(split(line)...))
	}
	return &tx
}

func parse(in []byte) (value client.Value, rest []byte) {
	element, rest := reply.Next(in)
	value = client.Value{Kind: element.Kind, Int: element.Int, Text: string(element.Text)}
	if bytes.HasPrefix(in, []byte("*-1")) {
		value = client.Value{Kind: reply.KindNull, Int: -1}
	}
	for range element.Children() {
		var item client.Value
		item, rest = parse(rest)
		value.Items = append(value.Items, item)
	}
	return value, rest
}

func render(replies []byte) string {
	var rendered []string
	for len(replies) > 0 {
		var value client.Value
		value, replies = parse(replies)
		rendered = append(rendered, value.String())
	}
	return strings.Join(rendered, " ")
}

// session plays the front end's part in a transcript. Lines that start with TEST change its circumstances.
type session struct {
	*node
	request       fsm.Request
	queue         *fsm.Transaction // nil outside MULTI
	spoiled       bool
	watch         uint64
	watchCommands int
}

func newSession(t *testing.T) transcript.Session {
	return &session{node: newNode(t), request: fsm.Request{Admin: true}, watch: 1}
}

func (s *session) Pass(d time.Duration) { s.stamp.TimeMs += d.Milliseconds() }

func (s *session) Do(args ...string) client.Value {
	value, rest := parse(s.answer(args))
	if len(rest) > 0 {
		s.t.Fatalf("%q gave more than one reply", args)
	}
	return value
}

func (s *session) answer(args []string) []byte {
	if args[0] == "TEST" {
		return s.arrange(args[1], args[2:])
	}
	cmd, errorText := fsm.Check(words(args...))
	if errorText != "" {
		s.spoiled = s.queue != nil
		return reply.Error(nil, errorText)
	}
	s.request.Reset()
	switch name, queueing := cmd.Name(), s.queue != nil; {
	case name == "multi" && queueing:
		return reply.Error(nil, "ERR MULTI calls can not be nested")
	case name == "watch" && queueing:
		return reply.Error(nil, "ERR WATCH inside MULTI is not allowed")
	case (name == "exec" || name == "discard") && !queueing:
		return reply.Error(nil, "ERR "+strings.ToUpper(name)+" without MULTI")
	case name == "multi":
		s.queue = &fsm.Transaction{}
		return reply.OK(nil)
	case name == "discard", name == "unwatch" && !queueing:
		s.forget()
		return reply.OK(nil)
	case name == "exec" && s.spoiled:
		s.forget()
		return reply.Error(nil, "EXECABORT Transaction discarded because of previous errors.")
	case name == "exec":
		s.request.AddTransaction(s.queue, s.watch*uint64(min(s.watchCommands, 1)), s.watchCommands)
		s.forget()
	case queueing:
		s.queue.Add(words(args...))
		return reply.Status(nil, "QUEUED")
	case name == "watch":
		s.request.AddWatch(s.watch, words(args[1:]...))
		s.watchCommands++
	default:
		s.request.Add(words(args...))
	}
	response := s.execute(&s.request)
	s.request.DB = response.DB
	return response.Replies
}

func (s *session) forget() { s.queue, s.spoiled, s.watch, s.watchCommands = nil, false, s.watch+1, 0 }

func (s *session) arrange(what string, args []string) []byte {
	switch what {
	case "restart":
		s.restart()
	case "user":
		s.request.Admin = args[0] == "admin"
	case "protocol":
		s.request.Protocol = reply.Protocol(args[0][0] - '2')
	case "max-memory":
		s.stamp.MaxMemoryBytes, _ = strconv.ParseUint(args[0], 10, 64)
	case "disk":
		s.stamp.DiskLow = args[0] == "low"
	default:
		s.t.Fatalf("unknown TEST %s", what)
	}
	return reply.OK(nil)
}
