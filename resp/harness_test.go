package resp

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tally/fsm"
	"tally/internal/client"
	"tally/internal/transcript"
)

const patience = 20 * time.Second

// backend runs each request as one batch on a real state machine.
type backend struct {
	mu       sync.Mutex
	machine  *fsm.Machine
	index    uint64
	nowMs    int64
	released []uint64
	status   Status
	requests int
	faults   []fault // each takes the place of one Execute
}

// A fault gets the means to really run the request.
type fault func(run func() (fsm.Response, error), deadline time.Time) (fsm.Response, error)

func noQuorum(_ func() (fsm.Response, error), deadline time.Time) (fsm.Response, error) {
	time.Sleep(time.Until(deadline))
	return fsm.Response{}, fsm.ErrNotApplied
}

func lostReply(run func() (fsm.Response, error), _ time.Time) (fsm.Response, error) {
	_, err := run()
	return fsm.Response{}, errors.Join(err, errors.New("leadership lost"))
}

func healthy(run func() (fsm.Response, error), _ time.Time) (fsm.Response, error) { return run() }

// held delays a fault: it closes reached, then waits for resume.
func held(then fault, reached chan<- struct{}, resume <-chan struct{}) fault {
	return func(run func() (fsm.Response, error), deadline time.Time) (fsm.Response, error) {
		close(reached)
		<-resume
		return then(run, deadline)
	}
}

func (b *backend) Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	next := healthy
	b.with(func() {
		b.requests++
		if len(b.faults) > 0 {
			next, b.faults = b.faults[0], b.faults[1:]
		}
	})
	return next(func() (fsm.Response, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		result, err := b.apply(fsm.Batch{Origin: 1, Sequence: b.index, Released: b.released, Requests: []*fsm.Request{request}}.Encode())
		if b.released = nil; err != nil {
			return fsm.Response{}, err
		}
		return result.Responses[0], nil
	}, deadline)
}

func (b *backend) apply(proposal []byte) (fsm.Result, error) {
	b.index++
	result, err := b.machine.Apply(b.index, fsm.Stamp{TimeMs: b.nowMs}.Entry(proposal))
	if err != nil {
		return fsm.Result{}, err
	}
	return fsm.DecodeResult(result)
}

func (b *backend) Release(watch uint64) { b.with(func() { b.released = append(b.released, watch) }) }

func (b *backend) Status() (status Status) {
	b.with(func() { status = b.status })
	status.State = b.machine.Stats()
	return status
}

func (b *backend) with(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *backend) inject(faults ...fault) { b.with(func() { b.faults = faults }) }

// takeRequests gives the number of requests since it was last called.
func (b *backend) takeRequests() (count int) {
	b.with(func() { count, b.requests = b.requests, 0 })
	return count
}

type node struct {
	*backend
	t      testing.TB
	server *Server
	addr   string
}

func start(t testing.TB, config Config, adjust ...func(*Server)) *node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return startOn(t, listener, config, adjust...)
}

func startOn(t testing.TB, listener net.Listener, config Config, adjust ...func(*Server)) *node {
	t.Helper()
	b := &backend{machine: fsm.New(), nowMs: time.Now().UnixMilli(), status: Status{
		Name: "a", ID: "id-a", Role: "follower", Leader: "b", Voters: 3, Term: 7, AppliedIndex: 42, Serving: true, ClientAddr: "a:1",
		Peers: []Peer{{Name: "b", ID: "id-b", ClientAddr: "b:2"}, {Name: "c", ID: "id-c", ClientAddr: "[::3]:3", Serving: true}},
	}}
	_, err := b.apply(fsm.Registration{Member: fsm.Member{ID: "id-a", Level: fsm.Level, Boot: 1}, Origin: 1}.Encode())
	must(t, err)
	config.Backend = b
	n := &node{backend: b, t: t, server: NewServer(config), addr: listener.Addr().String()}
	for _, change := range adjust {
		change(n.server)
	}
	served := make(chan error)
	go func() { served <- n.server.Serve(listener) }()
	t.Cleanup(func() {
		must(t, n.shutDown())
		must(t, <-served)
		n.await("all memory to be given back", func() bool {
			return n.server.inputPool.UsedBytes() == 0 && n.server.replyPool.UsedBytes() == 0
		})
	})
	return n
}

func (n *node) shutDown() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return n.server.Shutdown(ctx)
}

func (n *node) await(what string, condition func() bool) {
	n.t.Helper()
	for giveUp := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			n.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A caller is a client that sends raw bytes.
type caller struct {
	net.Conn
	t       testing.TB
	replies *client.Reader
}

func (n *node) dial() *caller { return dial(n.t, n.addr) }

func dial(t testing.TB, addr string) *caller {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	must(t, err)
	return newCaller(t, conn)
}

func newCaller(t testing.TB, conn net.Conn) *caller {
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(3*patience)))
	return &caller{Conn: conn, t: t, replies: client.NewReader(conn)}
}

func (c *caller) write(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	must(c.t, err)
}

// send writes inline commands, given between semicolons, all at once.
func (c *caller) send(commands string) {
	c.t.Helper()
	c.write(strings.ReplaceAll(commands, ";", "\r\n") + "\r\n")
}

func (c *caller) read() client.Value {
	c.t.Helper()
	value, err := c.replies.Read()
	must(c.t, err)
	return value
}

// expect reads a reply for each of wants. One that ends in three dots is a prefix.
func (c *caller) expect(wants ...string) {
	c.t.Helper()
	for i, want := range wants {
		got := c.read().String()
		if prefix, open := strings.CutSuffix(want, "..."); got != want && (!open || !strings.HasPrefix(got, prefix)) {
			c.t.Fatalf("reply %d is %.300s, want %.300s", i+1, got, want)
		}
	}
}

func (c *caller) check(commands string, wants ...string) {
	c.t.Helper()
	c.send(commands)
	c.expect(wants...)
}

func (c *caller) ask(command string) client.Value {
	c.t.Helper()
	c.send(command)
	return c.read()
}

// expectEnd wants an orderly close, not a reset.
func (c *caller) expectEnd() {
	c.t.Helper()
	if value, err := c.replies.Read(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("got %v and %v, want the end of the connection", value, err)
	}
	_ = c.Close()
}

func times(count int, wants ...string) []string { return slices.Repeat(wants, count) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// session moves the backend's clock where a transcript pauses.
type session struct {
	transcript.Session
	backend *backend
}

func (s session) Pass(d time.Duration) {
	s.backend.with(func() { s.backend.nowMs += d.Milliseconds() })
}
