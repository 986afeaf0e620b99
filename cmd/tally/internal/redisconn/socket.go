package redisconn

import (
	"fmt"
	"net"
	"time"
)

const (
	maxReplyBytes = 512 << 20
	itemBytes     = 64 // what an array's item counts toward that
	// arrayBytes is what an array itself counts. That bounds nesting, which redigo follows by recursion.
	arrayBytes = 1 << 10
)

// ErrTooLarge is the error for a reply past the limit.
var ErrTooLarge = fmt.Errorf("a reply is larger than %d MiB", maxReplyBytes>>20)

// A socket lies under redigo, which allocates whatever a reply's header asks for, and sets a timer for every
// command. The socket keeps a header past the limit from it, and sets a timer only when it has to wait.
type socket struct {
	net.Conn
	timeout time.Duration

	timerSet  bool  // for the current reply
	leftBytes int64 // of the current reply's limit; redigo reads ahead by a few KiB, so it is not exact
	tooLarge  bool

	kind      byte  // the first byte of the line that is being read; 0 between lines
	length    int64 // the digits on that line so far
	textBytes int64 // of a bulk string that are still to come, with its line end
}

func (s *socket) beginReply() { s.timerSet, s.leftBytes = false, maxReplyBytes }

// SetReadDeadline ignores redigo, which would clear the timer before every reply.
func (s *socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) deadline() time.Time {
	if s.timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(s.timeout)
}

func (s *socket) Write(from []byte) (int, error) {
	if err := s.SetWriteDeadline(s.deadline()); err != nil {
		return 0, err
	}
	return s.Conn.Write(from)
}

func (s *socket) Read(into []byte) (int, error) {
	if s.tooLarge {
		return 0, ErrTooLarge
	}
	if !s.timerSet {
		s.timerSet = true
		if err := s.Conn.SetReadDeadline(s.deadline()); err != nil {
			return 0, err
		}
	}
	n, err := s.Conn.Read(into)
	return s.admit(into[:n]), err
}

// admit returns how many of the bytes are within the limit. It never admits the end of a header that is past it.
func (s *socket) admit(arrived []byte) int {
	for at := 0; at < len(arrived); at++ {
		if s.textBytes > 0 {
			skipped := min(s.textBytes, int64(len(arrived)-at))
			s.textBytes -= skipped
			at += int(skipped) - 1
			continue
		}
		s.leftBytes--
		switch c := arrived[at]; {
		case s.kind == 0:
			s.kind, s.length = c, 0
		case c == '\n':
			s.endLine()
		case c == '-' && (s.kind == '$' || s.kind == '*'):
			s.kind = '_' // a null
		case '0' <= c && c <= '9':
			s.length = min(10*s.length+int64(c-'0'), maxReplyBytes)
		}
		if s.leftBytes < 0 {
			s.tooLarge = true
			return at
		}
	}
	return len(arrived)
}

func (s *socket) endLine() {
	switch s.kind {
	case '$':
		s.textBytes = s.length + int64(len("\r\n"))
		s.leftBytes -= s.textBytes
	case '*':
		s.leftBytes -= arrayBytes + s.length*itemBytes
	}
	s.kind = 0
}
