package socket

import (
	"net"
	"sync"
	"time"
)

// pollWait stands in for no wait at all: a read whose deadline has passed fails even if input is waiting.
const pollWait = time.Millisecond

// A portableStream is any other connection, such as a pipe or one of a simulated network.
type portableStream struct {
	net.Conn

	mu       sync.Mutex
	deadline time.Time // for ordinary reads
	polling  bool      // Conn has readNow's deadline instead
}

func (s *portableStream) SetReadDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = deadline
	if s.polling {
		return nil
	}
	return s.Conn.SetReadDeadline(deadline)
}

func (s *portableStream) readNow(p []byte) (int, error) {
	s.setPolling(true)
	defer s.setPolling(false)
	return s.Read(p)
}

func (s *portableStream) setPolling(polling bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.polling = polling
	deadline := s.deadline
	if polling {
		deadline = time.Now().Add(pollWait)
	}
	_ = s.Conn.SetReadDeadline(deadline)
}

// writeNow leaves everything to the sender goroutine, since any write may wait.
func (s *portableStream) writeNow([]byte) (int, error) { return 0, nil }
