package remedy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"tally/cluster/internal/link"
	"tally/cluster/internal/store"
	"tally/cluster/internal/timing"
	"tally/internal/simdisk"
	"tally/snapshot"
)

var durations = timing.Default()

const latency = time.Millisecond

// A world is nodes with the real raft and store, on a network of channels, in virtual time.
type world struct {
	*testing.T
	mu    sync.Mutex
	nodes map[string]*node
	open  map[[2]string]bool // connections, from and to
	cut   map[[2]string]bool // links that carry nothing and keep their connections
	ended map[[2]string]int  // how often a link's connections were hung up
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, nodes: map[string]*node{}, open: map[[2]string]bool{}, cut: map[[2]string]bool{}, ended: map[[2]string]int{}}
		defer func() {
			for _, n := range w.nodes {
				n.kill()
			}
			time.Sleep(2 * durations.RPC)
		}()
		test(w)
	})
}

func (w *world) locked(do func()) { w.mu.Lock(); defer w.mu.Unlock(); do() }

func (w *world) setCut(cut bool, id string, others ...string) {
	for _, other := range others {
		w.locked(func() { w.cut[[2]string{id, other}], w.cut[[2]string{other, id}] = cut, cut })
	}
}

func (w *world) within(limit time.Duration, what string, holds func() bool) {
	w.Helper()
	if !durations.Await(w.Context(), limit, holds) {
		w.Fatalf("after %s, it is not so that %s", limit, what)
	}
}

// cluster starts voters, and returns the leader and the followers.
func (w *world) cluster(ids ...string) (leader *node, followers []*node) {
	for _, id := range ids {
		followers = append(followers, w.start(id, ids...))
	}
	leader = w.leaderAmong(10*time.Second, followers...)
	time.Sleep(durations.Election)
	return leader, slices.DeleteFunc(followers, func(n *node) bool { return n == leader })
}

func (w *world) leaderAmong(limit time.Duration, nodes ...*node) *node {
	w.Helper()
	leads := func(n *node) bool { return n.State() == raft.Leader }
	w.within(limit, "there is a leader", func() bool { return slices.ContainsFunc(nodes, leads) })
	return nodes[slices.IndexFunc(nodes, leads)]
}

// A node is also its own transport, link and state machine, which counts entries.
type node struct {
	*Raft
	w        *world
	id       string
	disk     *simdisk.Disk
	dir      *store.Dir
	ctx      context.Context
	kill     func()
	arrivals chan raft.RPC
	hangUps  chan struct{}
	heirCall atomic.Pointer[link.Handler]
	dropped  chan string

	applied, restores atomic.Int64
	stalled, full     atomic.Bool
	losesEntries      atomic.Bool // on their way out
	slowLink          atomic.Bool
	failed            atomic.Bool
}

func votersOf(ids ...string) (c raft.Configuration) {
	for _, id := range ids {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return c
}

// start starts a node, on its old disk if it had one.
func (w *world) start(id string, founders ...string) *node {
	w.Helper()
	n, err := w.tryStart(id, founders, func(*Config) {})
	if err != nil {
		w.Fatal(err)
	}
	return n
}

func (w *world) tryStart(id string, founders []string, change func(*Config)) (n *node, err error) {
	n = &node{w: w, id: id, disk: simdisk.New(1), arrivals: make(chan raft.RPC), hangUps: make(chan struct{}, 1), dropped: make(chan string, 8)}
	if old := w.node(id); old != nil {
		n.disk = old.disk
	}
	if n.dir, err = store.Open("/data", func(error) { n.failed.Store(true) }, store.Options{Disk: n.disk.Attach(), SegmentBytes: 64 << 10}); err == nil && founders != nil {
		err = n.dir.Bootstrap(votersOf(founders...))
	}
	if err != nil {
		return nil, err
	}
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger, settings.ShutdownOnRemove, settings.TrailingLogs = raft.ServerID(id), hclog.NewNullLogger(), false, math.MaxUint64
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = durations.Election, durations.Election, durations.Election
	ctx, stop := context.WithCancel(context.Background())
	config := Config{
		Settings: settings, FSM: counter{n}, Log: n.dir.Log(), Stable: n.dir.Stable(), Snapshots: n.dir.Snapshots(), Transport: wire{node: n}, Link: wire{node: n},
		Stalled: n.stalled.Load, MayCampaign: func() bool { return true }, AppendBytes: maxAppendBytes, PieceBytes: maxPieceBytes,
		Timing: durations, Logger: slog.New(slog.DiscardHandler),
		Accept: func(int64) error {
			if n.full.Load() {
				return errors.New("full")
			}
			return nil
		},
	}
	change(&config)
	n.ctx = ctx
	if n.Raft, err = Start(ctx, config); err != nil {
		stop()
		return nil, errors.Join(err, n.dir.Close())
	}
	n.kill = sync.OnceFunc(func() {
		stop()
		wire{node: n}.HangUp()
		n.disk.SetHung(false)
		_ = n.Shutdown().Error()
		_ = n.dir.Close()
	})
	w.locked(func() { w.nodes[id] = n })
	return n, nil
}

func (w *world) node(id string) (n *node) {
	w.locked(func() { n = w.nodes[id] })
	return n
}

// gets delivers a request to the node, and returns its answer.
func gets[Response, Request any](n *node, request *Request, body io.Reader) (response Response, err error) {
	var copied Request // the receiver changes it
	if encoded, err := json.Marshal(request); err != nil || json.Unmarshal(encoded, &copied) != nil {
		return response, errors.New("the request can't be copied")
	}
	answer, timeout := make(chan raft.RPCResponse, 1), time.After(5*durations.RPC)
	for to := n.arrivals; ; {
		select {
		case to <- raft.RPC{Command: &copied, Reader: body, RespChan: answer}:
			to = nil
		case got := <-answer:
			if typed, ok := got.Response.(*Response); ok {
				response = *typed
			}
			return response, got.Error
		case <-timeout:
			return response, errors.New("timeout")
		case <-n.ctx.Done():
			return response, errors.New("refused")
		}
	}
}

type wire struct {
	raft.Transport // what is left to it is never called
	*node
}

func send[Request, Response any](from *node, to raft.ServerID, request *Request, response *Response, body io.Reader) (err error) {
	link, ended := [2]string{from.id, string(to)}, 0
	from.w.locked(func() { ended = from.w.ended[link] })
	time.Sleep(latency)
	target, cut := from.w.node(string(to)), false
	from.w.locked(func() { cut = from.w.cut[link] || from.w.ended[link] != ended })
	switch {
	case target == nil || target.ctx.Err() != nil || from.ctx.Err() != nil:
		return errors.New("refused")
	case cut:
		time.Sleep(durations.Round)
		return errors.New("timeout")
	}
	from.w.locked(func() { from.w.open[link] = true })
	*response, err = gets[Response](target, request, body)
	time.Sleep(latency)
	return err
}

func (t wire) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if len(request.Entries) > 0 && t.losesEntries.Load() {
		return errors.New("timeout")
	}
	if t.slowLink.Load() {
		time.Sleep(time.Duration(dataBytes(request.Entries)/(8*slowLinkBytesPerSecond)) * time.Second)
	}
	return send(t.node, id, request, response, nil)
}

func (t wire) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return send(t.node, id, request, response, nil)
}

func (t wire) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return send(t.node, id, request, response, nil)
}

func (t wire) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return send(t.node, id, request, response, nil)
}

// InstallSnapshot takes longer than a leader's lease, and fails if the sender hangs up meanwhile.
func (t wire) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	ended := func() (times int) {
		t.w.locked(func() { times = t.w.ended[[2]string{t.id, string(id)}] })
		return times
	}
	before := ended()
	body, sender := io.Pipe()
	defer body.Close()
	go func() {
		err := net.ErrClosed
		if time.Sleep((durations.Lease + durations.RPC) / 2); ended() == before {
			_, err = io.Copy(sender, data)
		}
		sender.CloseWithError(err)
	}()
	return send(t.node, id, request, response, body)
}

func (wire) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t wire) Consumer() <-chan raft.RPC                              { return t.arrivals }
func (t wire) LocalAddr() raft.ServerAddress                          { return raft.ServerAddress(t.id) }
func (wire) EncodePeer(_ raft.ServerID, to raft.ServerAddress) []byte { return []byte(to) }
func (wire) DecodePeer(addr []byte) raft.ServerAddress                { return raft.ServerAddress(addr) }
func (wire) Close() error                                             { return nil }
func (t wire) Handle(_ link.Method, handler link.Handler)             { t.heirCall.Store(&handler) }
func (t wire) HangUps() <-chan struct{}                               { return t.hangUps }
func (t wire) Drop(id string)                                         { t.dropped <- id }

func (t wire) Call(ctx context.Context, id string, _ link.Method, payload []byte) ([]byte, error) {
	return (*t.w.node(id).heirCall.Load())(ctx, payload)
}

func (t wire) Connected(id string) (open bool) {
	t.w.locked(func() { open = t.w.open[[2]string{id, t.id}] })
	return open
}

func (t wire) Refuses(_ context.Context, id string) bool {
	other := t.w.node(id)
	return other != nil && other.ctx.Err() != nil
}

func (t wire) HangUp(except ...string) {
	t.w.locked(func() {
		for id, other := range t.w.nodes {
			if slices.Contains(except, id) {
				continue
			}
			delete(t.w.open, [2]string{t.id, id})
			t.w.ended[[2]string{t.id, id}]++
			select {
			case other.hangUps <- struct{}{}:
			default:
			}
		}
	})
}

type counter struct{ *node }

func (c counter) Apply(*raft.Log) any               { return c.applied.Add(1) }
func (counter) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (c counter) Restore(io.ReadCloser) error       { c.restores.Add(1); return nil }

// What follows plays a leader "x" to one node.

func from(id string) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(id), Addr: []byte(id)}
}

// appendOf sends entries first to last, all of one term and after an entry of prevTerm.
func appendOf(term, prevTerm, first, last, commit uint64) *raft.AppendEntriesRequest {
	request := &raft.AppendEntriesRequest{RPCHeader: from("x"), Term: term, PrevLogEntry: first - 1, PrevLogTerm: prevTerm, LeaderCommitIndex: commit}
	for index := first; index <= last; index++ {
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: term})
	}
	return request
}

func (n *node) appends(request *raft.AppendEntriesRequest) bool {
	response, err := gets[raft.AppendEntriesResponse](n, request, nil)
	synctest.Wait()
	return err == nil && response.Success
}

func snapshotOf(term, index uint64, voters ...string) (*raft.InstallSnapshotRequest, *bytes.Buffer) {
	var stream bytes.Buffer
	_ = snapshot.NewWriter(&stream).Close()
	return &raft.InstallSnapshotRequest{
		RPCHeader: from("x"), SnapshotVersion: raft.SnapshotVersionMax, Term: term, LastLogIndex: index, LastLogTerm: term,
		Configuration: raft.EncodeConfiguration(votersOf(voters...)), ConfigurationIndex: 1, Size: int64(stream.Len()),
	}, &stream
}

func (n *node) installs(request *raft.InstallSnapshotRequest, stream *bytes.Buffer) bool {
	response, err := gets[raft.InstallSnapshotResponse](n, request, stream)
	return err == nil && response.Success && stream.Len() == 0
}

func (n *node) givesPreVote(candidate string, term, lastTerm, lastIndex uint64) bool {
	response, err := gets[raft.RequestPreVoteResponse](n, &raft.RequestPreVoteRequest{RPCHeader: from(candidate), Term: term, LastLogTerm: lastTerm, LastLogIndex: lastIndex}, nil)
	return err == nil && response.Granted
}

func (n *node) givesVote(candidate string, term, lastTerm, lastIndex uint64) bool {
	response, err := gets[raft.RequestVoteResponse](n, &raft.RequestVoteRequest{RPCHeader: from(candidate), Term: term, LastLogTerm: lastTerm, LastLogIndex: lastIndex}, nil)
	return err == nil && response.Granted
}

func (n *node) voterCount() int { return len(n.inbox.voters()) }
