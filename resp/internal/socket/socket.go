// Package socket wraps a client's connection so that writing to it never blocks.
//
// Common clients send a whole pipeline before they read a reply. A server that blocked in a write
// would stop reading, and both ends would wait for ever.
package socket

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"tally/resp/internal/budget"
)

// Stream is a connection of the operating system, such as a *net.TCPConn.
type Stream interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// Socket is a connection for one goroutine; Close and SetReadDeadline are safe from any. TLS goes on top of it.
type Socket struct {
	Stream
	raw  syscall.RawConn
	pool *budget.Pool

	// Polling makes Read return errNothingWaiting where it would block.
	Polling bool

	call     attempt
	callFunc func(fd uintptr) // call.run, bound once so that a write allocates nothing

	// While unsentBytes is above 0 the sender goroutine runs, and only it writes to Stream.
	unsentBytes atomic.Int64
	progress    chan struct{} // signalled whenever the sender got further or gave up
	mu          sync.Mutex
	chunks      [][]byte // the backlog that the sender has not taken yet
	err         error    // why the sender gave up
}

// errNothingWaiting is a timeout, which TLS does not take as the end of the connection.
var errNothingWaiting = os.ErrDeadlineExceeded

// New wraps conn, whose unsent bytes then count against pool.
func New(conn net.Conn, pool *budget.Pool) (*Socket, error) {
	stream, ok := conn.(Stream)
	if !ok {
		return nil, fmt.Errorf("a client connection must be a TCP or Unix socket, not %T", conn)
	}
	raw, err := stream.SyscallConn()
	if err != nil {
		return nil, err
	}
	s := &Socket{Stream: stream, raw: raw, pool: pool, progress: make(chan struct{}, 1)}
	s.callFunc = s.call.run
	return s, nil
}

func (s *Socket) Read(p []byte) (int, error) {
	if !s.Polling {
		return s.Stream.Read(p)
	}
	n, err := s.try(syscall.Read, p)
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return 0, errNothingWaiting
	case n == 0 && err == nil:
		return 0, io.EOF
	}
	return n, err
}

// Write sends what the kernel takes at once, and keeps a copy of the rest. AwaitRoom bounds that backlog.
func (s *Socket) Write(p []byte) (int, error) {
	sent := 0
	if s.unsentBytes.Load() == 0 {
		var err error
		if sent, err = s.try(syscall.Write, p); sent == len(p) || err != nil && !errors.Is(err, syscall.EAGAIN) {
			return sent, err
		}
	}
	if err := s.enqueue(p[sent:]); err != nil {
		return sent, err
	}
	return len(p), nil
}

// SetWriteDeadline does nothing: the sender keeps its own deadlines, which TLS would disturb as it closes.
func (s *Socket) SetWriteDeadline(time.Time) error { return nil }

// try makes one system call that neither waits nor heeds a deadline.
func (s *Socket) try(operation func(int, []byte) (int, error), p []byte) (int, error) {
	s.call = attempt{operation: operation, buffer: p}
	err := s.raw.Control(s.callFunc)
	s.call.buffer = nil
	if err != nil {
		return 0, err
	}
	return max(s.call.n, 0), s.call.err
}

type attempt struct {
	operation func(fd int, p []byte) (int, error)
	buffer    []byte
	n         int
	err       error
}

func (a *attempt) run(fd uintptr) {
	for {
		if a.n, a.err = a.operation(int(fd), a.buffer); !errors.Is(a.err, syscall.EINTR) {
			return
		}
	}
}

const (
	backlogCheck = 100 * time.Millisecond
	lingerLimit  = 30 * time.Second
)

// Finish sends the backlog and closes. Meanwhile it reads and drops what the client still sends:
// closing with input unread resets the connection, and the client would lose the last replies.
// It waits for the client to close its end, or to send nothing for as long as quiet.
func (s *Socket) Finish(quiet time.Duration) {
	defer s.Close()
	giveUp := time.Now().Add(lingerLimit)
	for s.unsentBytes.Load() > 0 && time.Now().Before(giveUp) {
		if !s.dropInput(backlogCheck, giveUp) {
			s.AwaitRoom(0)
			return
		}
	}
	if s.CloseWrite() == nil {
		s.dropInput(quiet, giveUp)
	}
}

// dropInput reads until the client pauses, and reports whether it may send more.
func (s *Socket) dropInput(quiet time.Duration, giveUp time.Time) (open bool) {
	scratch := make([]byte, 4<<10)
	for now := time.Now(); now.Before(giveUp); now = time.Now() {
		_ = s.SetReadDeadline(now.Add(quiet))
		if _, err := s.Stream.Read(scratch); err != nil {
			return errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return true
}
