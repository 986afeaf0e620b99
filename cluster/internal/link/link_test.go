package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"

	"tally/internal/network"
)

func startLink(t *testing.T, nodeID, clusterID string, secrets ...string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	keys, keyErr := DeriveKeys(secrets...)
	if err = errors.Join(err, keyErr); err != nil {
		t.Fatal(err)
	}
	link := New(Config{NodeID: nodeID, Network: network.System{}, Listener: listener, Keys: keys, Logger: slog.New(slog.DiscardHandler)})
	link.Enter(clusterID, "")
	echo := func(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }
	link.Handle(MethodPropose, echo)
	link.Handle(MethodDescribe, echo)
	t.Cleanup(func() { _ = link.Close() })
	return link
}

func TestCallsReachOnlyTheNodeMeant(t *testing.T) {
	for name, c := range map[string]struct {
		node, cluster, secret string
		reached               bool
	}{
		"the right node":  {"b", "x", "secret", true},
		"another node":    {"c", "x", "secret", false},
		"another cluster": {"b", "y", "secret", false},
		"no cluster yet":  {"b", "", "secret", false},
		"another secret":  {"b", "x", "other", false},
		"no secret":       {"b", "x", "", false},
	} {
		caller, callee := startLink(t, "a", "x", "secret"), startLink(t, c.node, c.cluster, c.secret)
		caller.Locate("b", callee.listener.Addr().String())
		payload := bytes.Repeat([]byte("x"), 2*maxProbeBytes)
		answer, err := caller.Call(t.Context(), "b", MethodPropose, payload)
		if c.reached && !bytes.Equal(answer, payload) || !c.reached && !errors.Is(err, ErrNotDone) {
			t.Errorf("%s: %d bytes, %v", name, len(answer), err)
		}
	}
}

func TestNodesTalkIfEachAcceptsTheOthersFirstSecret(t *testing.T) {
	old, added, swapped, dropped := startLink(t, "old", "x", "old"), startLink(t, "added", "x", "old", "new"),
		startLink(t, "swapped", "x", "new", "old"), startLink(t, "dropped", "x", "new")
	for pair, talk := range map[[2]*Link]bool{
		{old, added}: true, {added, swapped}: true, {swapped, dropped}: true,
		{old, swapped}: false, {added, dropped}: false, {old, dropped}: false,
	} {
		for i, caller := range pair {
			callee := pair[1-i]
			caller.Locate(callee.nodeID, callee.listener.Addr().String())
			if _, err := caller.Call(t.Context(), callee.nodeID, MethodPropose, nil); (err == nil) != talk {
				t.Errorf("%s calls %s: %v", caller.nodeID, callee.nodeID, err)
			}
		}
	}
}

func TestACallThatWasSentIsNeverReportedNotDone(t *testing.T) {
	caller, callee := startLink(t, "a", "x", ""), startLink(t, "b", "x", "")
	caller.Locate("b", callee.listener.Addr().String())
	callee.Handle(MethodPropose, func(context.Context, []byte) ([]byte, error) { callee.Drop("a"); return nil, nil })
	if _, err := caller.Call(t.Context(), "b", MethodPropose, nil); err == nil || errors.Is(err, ErrNotDone) {
		t.Errorf("a lost answer gave %v", err)
	}
	for _, want := range []error{ErrNotDone, ErrRefused} {
		callee.Handle(MethodPropose, func(context.Context, []byte) ([]byte, error) { return nil, want })
		if _, err := caller.Call(t.Context(), "b", MethodPropose, nil); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestACallOutlivesThePeersRestart(t *testing.T) {
	caller, callee := startLink(t, "a", "x", ""), startLink(t, "b", "x", "")
	caller.Locate("b", callee.listener.Addr().String())
	for range 3 {
		callee.Drop("a")
		if _, err := caller.Call(t.Context(), "b", MethodPropose, nil); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := caller.Call(t.Context(), "b", MethodHeir, nil); !errors.Is(err, ErrUnknownMethod) || !errors.Is(err, ErrNotDone) {
		t.Errorf("an unknown call gave %v", err)
	}
	if caller.Refuses(t.Context(), "b") {
		t.Error("a live node's port refuses")
	}
	if _ = callee.Close(); !caller.Refuses(t.Context(), "b") {
		t.Error("a closed port doesn't refuse")
	}
}

func TestNodesWithDifferentClusterNamesRefuseEachOther(t *testing.T) {
	for name, reached := range map[string]bool{"prod": true, "": true, "test": false} {
		caller, callee := startLink(t, "a", "x", ""), startLink(t, "b", "x", "")
		caller.Enter("x", "prod")
		callee.Enter("x", name)
		caller.Locate("b", callee.listener.Addr().String())
		if _, err := caller.Call(t.Context(), "b", MethodPropose, nil); (err == nil) != reached {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestAProbeCanOnlyDescribe(t *testing.T) {
	caller, callee := startLink(t, "a", "", ""), startLink(t, "b", "x", "")
	to := target{channel: channelProbe, addr: callee.listener.Addr().String()}
	if _, err := caller.call(t.Context(), to, MethodDescribe, nil); err != nil {
		t.Error(err)
	}
	if _, err := caller.call(t.Context(), to, MethodPropose, nil); err == nil {
		t.Error("a node of no cluster made a proposal")
	}
}

func FuzzAdmit(f *testing.F) {
	var valid bytes.Buffer
	_ = writeHello(&valid, hello{Channel: channelCall, Node: "a", Cluster: "x", Wanted: "b"})
	f.Add(valid.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add([]byte{1, 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		conn := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(data), io.Discard}
		caller, admitted, _ := admit(conn, hello{Node: "b", Cluster: "x"})
		if admitted && caller.Channel != channelProbe && (caller.Cluster != "x" || caller.Wanted != "b") {
			t.Fatalf("admitted %+v", caller)
		}
		if tag, payload, err := readFrame(bytes.NewReader(data), maxProbeBytes); err == nil {
			var again bytes.Buffer
			if _ = writeFrame(&again, tag, payload); !bytes.HasPrefix(data, again.Bytes()) {
				t.Fatalf("read a frame that isn't there: %q", again.Bytes())
			}
		}
	})
}

func TestADigestEndsWhenItsCallerGivesUp(t *testing.T) {
	caller, callee := startLink(t, "a", "x", "secret"), startLink(t, "b", "x", "secret")
	caller.Locate("b", callee.listener.Addr().String())
	waiting, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	ended := make(chan struct{})
	callee.Handle(MethodDigest, func(ctx context.Context, payload []byte) ([]byte, error) {
		if string(payload) == "endless" {
			giveUp()
			<-ctx.Done()
			close(ended)
		}
		return payload, ctx.Err()
	})
	for _, payload := range []string{"first", "second"} { // on one connection
		if answer, err := caller.Call(waiting, "b", MethodDigest, []byte(payload)); string(answer) != payload {
			t.Fatalf("%s: %q, %v", payload, answer, err)
		}
	}
	if _, err := caller.Call(waiting, "b", MethodDigest, []byte("endless")); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	<-ended
}
