// Package socket wraps a client's connection so that writing to it never blocks.
//
// Common clients send a whole pipeline before they read a reply. A server that blocked in a write
// would stop reading, and both ends would wait for ever.
package socket

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"tally/resp/internal/budget"
)

// A stream is a connection that can also be read and written without waiting.
type stream interface {
	net.Conn
	// readNow reads what has arrived, whatever the deadline. If nothing has, it returns errNothingWaiting.
	readNow(p []byte) (int, error)
	// writeNow writes as much as the connection takes at once, which may be nothing.
	writeNow(p []byte) (int, error)
}

// Socket is a connection for one goroutine; Close and SetReadDeadline are safe from any. TLS goes on top of it.
type Socket struct {
	stream
	halfCloser halfCloser // nil if the connection can only be closed whole
	pool       *budget.Pool

	// Polling makes Read return errNothingWaiting where it would block.
	Polling bool

	// While unsentBytes is above 0 the sender goroutine runs, and only it writes to stream.
	unsentBytes atomic.Int64
	progress    chan struct{} // signalled whenever the sender got further or gave up
	mu          sync.Mutex
	chunks      [][]byte // the backlog that the sender has not taken yet
	err         error    // why the sender gave up
}

type halfCloser interface{ CloseWrite() error }

// errNothingWaiting is a timeout, which TLS does not take as the end of the connection.
var errNothingWaiting = os.ErrDeadlineExceeded

// New wraps conn, whose unsent bytes then count against pool.
func New(conn net.Conn, pool *budget.Pool) *Socket {
	s := &Socket{stream: newStream(conn), pool: pool, progress: make(chan struct{}, 1)}
	s.halfCloser, _ = conn.(halfCloser)
	return s
}

func newStream(conn net.Conn) stream {
	if system, ok := conn.(syscall.Conn); ok {
		if raw, err := system.SyscallConn(); err == nil {
			return newKernelStream(conn, raw)
		}
	}
	return &portableStream{Conn: conn}
}

func (s *Socket) Read(p []byte) (int, error) {
	if s.Polling {
		return s.readNow(p)
	}
	return s.stream.Read(p)
}

// Write sends what the connection takes at once, and keeps a copy of the rest. AwaitRoom bounds that backlog.
func (s *Socket) Write(p []byte) (int, error) {
	sent := 0
	if s.unsentBytes.Load() == 0 {
		var err error
		if sent, err = s.writeNow(p); sent == len(p) || err != nil {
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
	if s.halfCloser != nil && s.halfCloser.CloseWrite() == nil {
		s.dropInput(quiet, giveUp)
	}
}

// dropInput reads until the client pauses, and reports whether it may send more.
func (s *Socket) dropInput(quiet time.Duration, giveUp time.Time) (open bool) {
	scratch := make([]byte, 4<<10)
	for now := time.Now(); now.Before(giveUp); now = time.Now() {
		_ = s.SetReadDeadline(now.Add(quiet))
		if _, err := s.stream.Read(scratch); err != nil {
			return errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return true
}
