package limits

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"tally/internal/client"
	"tally/internal/reply"
	"tally/test/internal/rig"
)

const (
	maxResidentBytes = 1 << 30
	// A refusal that takes longer than this is a hang, even on a busy machine.
	refusalPatience = 20 * time.Second
)

// beside runs press against a new node. Another client must keep counting without an error, and the node must stay small.
func beside(t *testing.T, press func(n *rig.Node, bystander *rig.Load), flags ...string) {
	n := rig.StartNode(t, flags...)
	load := rig.StartLoad(t, "hits", 1, n)
	load.Undisturbed([]*rig.Node{n}, func() { press(n, load) })
	load.Check(n)
	expectSmall(t, n)
}

func expectSmall(t *testing.T, n *rig.Node) {
	t.Helper()
	peak := peakResidentBytes(t, n)
	t.Logf("%s peaked at %d MiB", n.Name, peak/mib)
	if peak >= maxResidentBytes {
		t.Errorf("%s passed 1 GiB", n.Name)
	}
}

func peakResidentBytes(t *testing.T, n *rig.Node) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	if _, err := fmt.Sscan(rest, &peakKiB); err != nil {
		t.Fatalf("%s has no peak memory, so it has ended: %v", n.Name, err)
	}
	return peakKiB * kib
}

func dialRaw(t *testing.T, addr string) net.Conn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", addr, refusalPatience)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
		err = conn.SetDeadline(time.Now().Add(refusalPatience))
	}
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

// expectRefusal sends input on a new connection, and requires the first error reply to mention limit.
func expectRefusal(t *testing.T, n *rig.Node, input []byte, limit string) {
	t.Helper()
	conn := dialRaw(t, n.Addr())
	var writing sync.WaitGroup
	writing.Go(func() { _, _ = conn.Write(input) }) // the node may hang up before the end
	defer writing.Wait()
	defer conn.Close()
	for replies := client.NewReader(conn); ; {
		value, err := replies.Read()
		if err != nil {
			t.Errorf("%.50q got no refusal that names %q: %v", input, limit, err)
			return
		}
		if value.Kind == reply.KindError {
			if !strings.Contains(value.Text, limit) {
				t.Errorf("%.50q got %.200s, which does not name %q", input, value.Text, limit)
			}
			return
		}
	}
}

func encode(args ...string) []byte {
	out := reply.Array(nil, len(args))
	for _, arg := range args {
		out = reply.BulkString(out, arg)
	}
	return out
}
