package requests

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const senderTimeout = 3 * time.Second

func frame(tag byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{tag}, uint32(len(payload))), payload...)
}

// pipes is raft's stream layer for a sender "a" and a receiver "b", with a relay between them.
type pipes struct {
	relay    *Relay
	accepted chan net.Conn
	closed   chan struct{}
}

func (p pipes) dialReceiver(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		_, _ = readHello(far)
		_, _ = far.Write(frame(helloTag, `{"node":"b"}`))
		p.accepted <- far
	}()
	return near, nil
}

func (p pipes) open(channel string) (net.Conn, error) {
	near, far := net.Pipe()
	receiver, _ := p.dialReceiver(context.Background())
	p.relay.Carry(far, receiver, p.dialReceiver)
	_, _ = near.Write(frame(helloTag, `{"node":"a","channel":"`+channel+`"}`))
	_, err := readHello(near)
	return near, err
}

func (p pipes) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) { return p.open("raft") }
func (p pipes) Addr() net.Addr                                           { return &net.TCPAddr{} }
func (p pipes) Close() error                                             { close(p.closed); return nil }

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func newPipes(t *testing.T) pipes {
	p := pipes{NewRelay(), make(chan net.Conn), make(chan struct{})}
	t.Cleanup(p.relay.Close)
	return p
}

// startRaft returns a transport that talks to itself, and a list of the terms of the snapshots that came whole.
func startRaft(t *testing.T, p pipes, body []byte) (transport *raft.NetworkTransport, arrived func() []uint64) {
	transport = raft.NewNetworkTransportWithLogger(p, 1, senderTimeout, hclog.NewNullLogger())
	t.Cleanup(func() { transport.Close() })
	var mu sync.Mutex
	var terms []uint64
	go func() {
		for {
			select {
			case rpc := <-transport.Consumer():
				if request, ok := rpc.Command.(*raft.InstallSnapshotRequest); ok {
					if got, _ := io.ReadAll(rpc.Reader); bytes.Equal(got, body) {
						mu.Lock()
						terms = append(terms, request.Term)
						mu.Unlock()
					}
				}
				rpc.Respond(struct{}{}, nil)
			case <-p.closed:
				return
			}
		}
	}()
	return transport, func() []uint64 { mu.Lock(); defer mu.Unlock(); return terms }
}

func TestFates(t *testing.T) {
	late := Delay{For: 2 * senderTimeout}
	for name, c := range map[string]struct {
		fate     Fate
		answered bool
		want     []uint64
	}{
		"delivered":     {Fate{}, true, []uint64{1, 2}},
		"lost":          {Fate{Lose: true}, false, []uint64{2}},
		"answer lost":   {Fate{LoseAnswer: true}, false, []uint64{1, 2}},
		"held briefly":  {Fate{Hold: Delay{For: time.Second}}, true, []uint64{1, 2}},
		"held long":     {Fate{Hold: late}, false, []uint64{2, 1}},
		"held at Close": {Fate{Hold: Delay{For: time.Hour}}, false, []uint64{2}},
		"overtaken":     {Fate{Cut: true, Hold: Delay{For: time.Millisecond}}, false, []uint64{2, 1}},
		"repeated":      {Fate{Copies: []Delay{late, late}}, true, []uint64{1, 2, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, body := newPipes(t), bytes.Repeat([]byte{snapshotTag}, 100_000)
				transport, arrived := startRaft(t, p, body)
				send := func(term uint64) error {
					request := &raft.InstallSnapshotRequest{Term: term, Size: int64(len(body))}
					return transport.InstallSnapshot("b", "b", request, &raft.InstallSnapshotResponse{}, bytes.NewReader(body))
				}
				p.relay.Set(func(Request) Fate { return c.fate })
				if err := send(1); (err == nil) != c.answered {
					t.Errorf("the sender got %v", err)
				}
				p.relay.Heal()
				if err := send(2); err != nil {
					t.Error(err)
				}
				time.Sleep(time.Minute)
				if got := arrived(); !slices.Equal(got, c.want) {
					t.Errorf("%v arrived, want %v", got, c.want)
				}
			})
		})
	}
}

func TestRuleSetOnAConnectionInUseSeesEachOfRaftsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPipes(t)
		transport, _ := startRaft(t, p, nil)
		entries := &raft.AppendEntriesRequest{Entries: []*raft.Log{{Data: make([]byte, 100_000), AppendedAt: time.Now()}}}
		_ = transport.AppendEntries("b", "b", entries, &raft.AppendEntriesResponse{})
		seen := make(chan Request, 1)
		p.relay.Set(func(r Request) Fate { seen <- r; return Fate{} })
		expect := func(kind Kind, err error) {
			if got, want := <-seen, (Request{kind, "a", "b"}); err != nil || got != want {
				t.Errorf("got %v and %v, want %v", got, err, want)
			}
		}
		expect(Append, transport.AppendEntries("b", "b", entries, &raft.AppendEntriesResponse{}))
		expect(Heartbeat, transport.AppendEntries("b", "b", &raft.AppendEntriesRequest{}, &raft.AppendEntriesResponse{}))
		expect(Vote, transport.RequestVote("b", "b", &raft.RequestVoteRequest{}, &raft.RequestVoteResponse{}))
		expect(PreVote, transport.RequestPreVote("b", "b", &raft.RequestPreVoteRequest{}, &raft.RequestPreVoteResponse{}))
		expect(TimeoutNow, transport.TimeoutNow("b", "b", &raft.TimeoutNowRequest{}, &raft.TimeoutNowResponse{}))
	})
}

func TestCallIsRepeatedWhenReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, release, answered, call := newPipes(t), make(chan struct{}), make(chan struct{}), frame(2, "batch")
		p.relay.Set(func(r Request) Fate {
			return Fate{Lose: r.Kind != Propose, Copies: []Delay{{Until: release}}, Answered: func() { close(answered) }}
		})
		serve := func() {
			conn := <-p.accepted
			if got, err := readFrame(conn); !bytes.Equal(got, call) {
				t.Errorf("got %q and %v", got, err)
			}
			_, _ = conn.Write(frame(0, ""))
		}
		conn, _ := p.open("call")
		_, _ = conn.Write(call)
		serve()
		close(release)
		serve()
		<-answered
	})
}
