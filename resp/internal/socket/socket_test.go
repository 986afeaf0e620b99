package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"tally/resp/internal/budget"
)

func pair(t *testing.T, pool *budget.Pool) (*Socket, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	accepted, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = client.Close(), accepted.Close() })
	must(t, accepted.(*net.TCPConn).SetWriteBuffer(64<<10))
	return New(accepted, pool), client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBytesStayInOrderThroughTheBacklog(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	source := rand.NewChaCha8([32]byte{seed})
	sent, pool := make([]byte, 16<<20), budget.NewPool(1<<30)
	_, _ = source.Read(sent)
	s, client := pair(t, pool)
	write := func(rest []byte) {
		for random := rand.New(source); len(rest) > 0; {
			n, err := s.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(18)))])
			must(t, err)
			rest = rest[n:]
		}
	}
	write(sent[:len(sent)/2])
	if pool.UsedBytes() == 0 {
		t.Fatal("nothing is held for a client that has not read")
	}
	received := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(client)
		received <- all
	}()
	write(sent[len(sent)/2:])
	s.Finish(0)
	if got := <-received; !bytes.Equal(got, sent) || pool.UsedBytes() != 0 {
		t.Errorf("got %d bytes that differ from the %d sent, or %d are still held", len(got), len(sent), pool.UsedBytes())
	}
}

// A poll that took a passed deadline for an empty socket would let TRYAGAIN out ahead of waiting commands.
func TestPollingHeedsNoDeadline(t *testing.T) {
	s, client := pair(t, budget.NewPool(0))
	s.Polling = true
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, errNothingWaiting) {
		t.Fatalf("an empty socket gave %v", err)
	}
	_, err := client.Write([]byte("ab"))
	must(t, err)
	_, err = s.stream.Read(make([]byte, 1))
	must(t, err)
	must(t, s.SetReadDeadline(time.Unix(1, 0)))
	if n, err := s.Read(make([]byte, 1)); n != 1 {
		t.Errorf("a waiting byte gave %v", err)
	}
}

func TestWritingAllocatesNothing(t *testing.T) {
	s, _ := pair(t, budget.NewPool(0))
	answer := []byte(":1\r\n")
	if allocations := testing.AllocsPerRun(100, func() { _, _ = s.Write(answer) }); allocations != 0 {
		t.Errorf("a write takes %v allocations", allocations)
	}
}
