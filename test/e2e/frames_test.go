package e2e

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// exchange sends raw bytes and returns all that arrives until the node hangs up.
func exchange(t *testing.T, n *rig.Node, input string) string {
	t.Helper()
	conn, err := net.Dial("tcp", n.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(rig.Patience)); err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(conn, input) // the node may hang up before the end
	output, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection stays open after %.80q; it got %q", input, output)
	}
	return string(output)
}

func TestBrokenFrameHarmsNoOtherConnection(t *testing.T) {
	n := rig.StartNode(t)
	load := rig.StartLoad(t, "hits", clientsPerNode, n)
	load.Undisturbed([]*rig.Node{n}, func() {
		for _, frame := range []string{
			"*1\r\n$9223372036854775807\r\n",
			"*9223372036854775807\r\n",
			"*1048577\r\n",
			"*1\r\n$-2\r\n",
			"*2\r\n$3\r\nGET\r\n$16777217\r\n",
			"*x\r\n",
			"*1\r\n:1\r\n",
			"GET \"unbalanced\r\n",
			strings.Repeat("a", 64<<10+16) + "\r\n",
		} {
			output := exchange(t, n, "PING\r\n"+frame+"INCR behind\r\n")
			if !strings.HasPrefix(output, "+PONG\r\n-ERR Protocol error") || strings.Count(output, "\n") != 2 {
				t.Errorf("%.40q got %q", frame, output)
			}
		}
	})
	load.Check(n)
	expect(t, n.Dial(), "nil", "GET", "behind")
}

func TestHTTPRequestToTheClientPortRunsNothing(t *testing.T) {
	t.Parallel()
	n := rig.StartNode(t)
	for _, method := range []string{"POST", "PUT", "GET"} {
		exchange(t, n, method+" / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 17\r\n\r\nINCR hits\r\nQUIT\r\n")
	}
	expect(t, n.Dial(), "nil", "GET", "hits")
}
