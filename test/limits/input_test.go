package limits

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"tally/internal/client"
	"tally/internal/reply"
	"tally/test/internal/rig"
)

func TestOutsizedInputIsRefusedByName(t *testing.T) {
	last := strconv.Itoa(16*mib - 1)
	manyFull := slices.Repeat([]string{"full"}, 1000)
	beside(t, func(n *rig.Node, _ *rig.Load) {
		n.Do("SETRANGE", "full", last, "x")
		for _, c := range []struct {
			input []byte
			limit string
		}{
			{bytes.Repeat([]byte("x"), 65*kib), "64 KiB"},
			{[]byte("*1048577\r\n"), "1048576 arguments"},
			{[]byte("*9223372036854775807\r\n"), "1048576 arguments"},
			{[]byte("*2\r\n$3\r\nGET\r\n$9223372036854775807\r\n"), "16 MiB"},
			{encode("SET", "k", strings.Repeat("x", 16*mib+1)), "16 MiB"},
			{encode(append([]string{"MSET"}, slices.Repeat([]string{strings.Repeat("x", mib)}, 18)...)...), "16 MiB"},
			{append(encode("MULTI"), bytes.Repeat(encode("SET", "k", strings.Repeat("x", mib)), 17)...), "16 MiB"},
			{encode("APPEND", "full", "x"), "16 MiB"},
			{encode("SETRANGE", "k", last, "xx"), "16 MiB"},
			{encode("SETBIT", "k", strconv.Itoa(8*16*mib), "1"), "16 MiB"},
			{encode("BITFIELD", "k", "SET", "u8", "#"+strconv.Itoa(16*mib), "1"), "16 MiB"},
			{encode(append([]string{"MGET"}, manyFull...)...), "32 MiB"},
			{encode("EVAL", "return 1"+strings.Repeat(" ", 256*kib), "0"), "262144 bytes"},
			{encode("EVAL", "while true do pcall(function() while true do end end) end", "0"), "10000000 instructions"},
			{encode("EVAL", "local s = 'x' while true do s = s .. s end", "0"), "64 MiB"},
			{encode("EVAL", "return string.rep('x', 2^30)", "0"), "64 MiB"},
		} {
			expectRefusal(t, n, c.input, c.limit)
		}
		if n.Do("EXISTS", "k").Int != 0 || n.Do("STRLEN", "full").Int != 16*mib {
			t.Error("a refused command changed the data")
		}
	})
}

func TestLargeCommandBeforeAuthIsRefused(t *testing.T) {
	n := rig.NewNode(t, "n1", "--password", "sesame")
	n.Client.Password = "sesame"
	n.Start()
	n.WaitReady()
	expectRefusal(t, n, encode("SET", "k", strings.Repeat("x", 16*kib)), "16 KiB")
}

// Each client asks for 4 GB.
func TestClientsThatNeverRead(t *testing.T) {
	beside(t, func(n *rig.Node, bystander *rig.Load) {
		n.Do("SET", "large", strings.Repeat("x", mib))
		var conns []net.Conn
		for range 20 {
			conn := dialRaw(t, n.Addr())
			if _, err := conn.Write(bytes.Repeat(encode("GET", "large"), 4000)); err != nil {
				t.Fatal(err)
			}
			conns = append(conns, conn)
		}
		n.WaitLog("does not read its replies")
		bystander.WaitProgress(100, n)
		for _, conn := range conns {
			conn.Close()
		}
		rig.Eventually(t, "the node to let the clients go", func() error {
			if clients := connectedClients(t, n); clients > 2 {
				return errors.New(strconv.FormatInt(clients, 10) + " are connected")
			}
			return nil
		})
		if got := n.Do("GET", "large"); len(got.Text) != mib {
			t.Errorf("afterwards GET gave %.100s", got)
		}
	})
}

func connectedClients(t *testing.T, n *rig.Node) int64 {
	info, err := n.Info("clients")
	if err != nil {
		t.Fatal(err)
	}
	return info.Int("connected_clients")
}

func TestHalfSentCommandsOnThousandsOfConnections(t *testing.T) {
	const connections = 3000
	announced := []byte("*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$16000000\r\n")
	beside(t, func(n *rig.Node, bystander *rig.Load) {
		for range connections {
			if _, err := dialRaw(t, n.Addr()).Write(append(announced, make([]byte, 10*kib)...)); err != nil {
				t.Fatal(err)
			}
		}
		if clients := connectedClients(t, n); clients < connections {
			t.Errorf("only %d clients are connected", clients)
		}
		bystander.WaitProgress(100, n)

		// These send 1.5 GB between them, so most must be turned away.
		most := append(announced, make([]byte, 15*mib)...)
		refusals := make(chan string, 100)
		var writers errgroup.Group
		for range cap(refusals) {
			conn := dialRaw(t, n.Addr())
			writers.Go(func() error { _, err := conn.Write(most); return ignoreHangUp(err) })
			go func() {
				if value, _ := client.NewReader(conn).Read(); value.Kind == reply.KindError {
					refusals <- value.Text
				}
			}()
		}
		if err := writers.Wait(); err != nil {
			t.Error(err)
		}
		rig.Eventually(t, "refusals", func() error {
			if len(refusals) < cap(refusals)/2 {
				return errors.New("only " + strconv.Itoa(len(refusals)))
			}
			return nil
		})
		for range len(refusals) {
			if text := <-refusals; !strings.Contains(text, "128 MiB") {
				t.Fatalf("%q does not name the limit", text)
			}
		}
		if n.Do("EXISTS", "half").Int != 0 {
			t.Error("half a command ran")
		}
	})
}

// ignoreHangUp keeps only a timeout: the node may end a connection in any way, but must not leave it hanging.
func ignoreHangUp(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

func TestJunkOnThePeerAndGossipPorts(t *testing.T) {
	t.Run("plain", func(t *testing.T) { sendJunk(t) })
	t.Run("encrypted", func(t *testing.T) { sendJunk(t, "--cluster-secret", "the secret of a cluster under test") })
}

func sendJunk(t *testing.T, flags ...string) {
	const seed = 1
	t.Log("seed", seed)
	random := rand.NewChaCha8([32]byte{seed})
	// Both protocols tell a message's kind by its first byte, and its length by those that follow.
	junk := func(first int, long bool) []byte {
		data := bytes.Repeat([]byte{0xff}, kib)
		if !long {
			_, _ = random.Read(data) // never fails
		}
		data[0] = byte(first)
		return data
	}
	beside(t, func(n *rig.Node, _ *rig.Load) {
		packets, err := net.Dial("udp", n.GossipAddr())
		if err != nil {
			t.Fatal(err)
		}
		defer packets.Close()
		for i := range 512 {
			data := junk(i/2, i%2 == 0)
			if _, err := packets.Write(data); err != nil {
				t.Fatal(err)
			}
			for _, addr := range []string{n.PeerAddr(), n.GossipAddr()} {
				conn := dialRaw(t, addr).(*net.TCPConn)
				_, _ = conn.Write(data) // the node may hang up at any point
				_ = conn.CloseWrite()
				if _, err := io.Copy(io.Discard, conn); ignoreHangUp(err) != nil {
					t.Fatalf("%s keeps a connection that sent %.20q", addr, data)
				}
				conn.Close()
			}
		}
		if lines := strings.Count(n.Log(), "\n"); lines > 100 {
			t.Errorf("junk filled the log with %d lines", lines)
		}
	}, flags...)
}
