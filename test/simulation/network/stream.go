package network

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

const (
	// windowBytes is how much a stream holds in each direction before its writer must wait.
	windowBytes = 256 << 10
	// keepAlive is when an idle stream finds out that its peer has lost power, as with Go's sockets.
	keepAlive = 15 * time.Second
)

// A pipe is one direction of a stream.
type pipe struct {
	route
	segments       []segment
	bytes          int
	end            error // what the reader gets after the segments, from endsAt on
	endsAt         time.Time
	orphaned       bool // its writer lost power
	unread         bool // its reader has closed
	reader, writer alarm
}

type segment struct {
	data    []byte
	arrives time.Time
}

// next is when the reader has something to take, or zero if that is not known yet.
func (p *pipe) next() time.Time {
	if len(p.segments) > 0 {
		return p.segments[0].arrives
	}
	return p.endsAt
}

func (p *pipe) wakeReader() { p.reader.ringBy(p.next()) }

func (p *pipe) reset(at time.Time) {
	p.segments, p.bytes, p.end, p.endsAt = nil, 0, syscall.ECONNRESET, at
	p.wakeReader()
	p.writer.ringBy(at)
}

func (p *pipe) orphan() {
	p.orphaned = true
	p.reset(time.Now().Add(keepAlive))
}

func (p *pipe) take(into []byte) (taken int) {
	for len(p.segments) > 0 && taken < len(into) && passed(p.segments[0].arrives) {
		head := &p.segments[0]
		size := copy(into[taken:], head.data)
		if head.data, taken = head.data[size:], taken+size; len(head.data) == 0 {
			*head, p.segments = segment{}, p.segments[1:]
		}
	}
	p.bytes -= taken
	p.writer.ringBy(time.Now())
	return taken
}

// A stream is one end of a connection. It takes one reader and one writer at a time.
type stream struct {
	network                     *Network
	owner                       *Process
	local, remote               netip.AddrPort
	in, out                     *pipe
	readDeadline, writeDeadline time.Time
}

func newStreams(dialer, acceptor *Process, from, to netip.AddrPort) (near, far *stream) {
	n := dialer.host.network
	forth, back := &pipe{route: route{dialer.host, acceptor.host}}, &pipe{route: route{acceptor.host, dialer.host}}
	near = &stream{network: n, owner: dialer, local: from, remote: to, in: back, out: forth}
	far = &stream{network: n, owner: acceptor, local: to, remote: from, in: forth, out: back}
	n.pipes[forth], n.pipes[back], dialer.sockets[near], acceptor.sockets[far] = struct{}{}, struct{}{}, struct{}{}, struct{}{}
	return near, far
}

func (s *stream) Read(into []byte) (int, error) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for in := s.in; ; {
		next := in.next()
		switch {
		case in.unread:
			return 0, s.failure("read", net.ErrClosed)
		case passed(s.readDeadline):
			return 0, s.failure("read", os.ErrDeadlineExceeded)
		case !passed(next):
		case in.from.paused || in.to.paused || !s.network.reaches(in.route):
			next = time.Time{} // until the network resumes
		case len(in.segments) > 0:
			return in.take(into), nil
		case in.end == io.EOF: //nolint:errorlint // it is never wrapped
			return 0, io.EOF
		default:
			return 0, s.failure("read", in.end)
		}
		in.reader.sleep(&s.network.mu, next, s.readDeadline)
	}
}

func (s *stream) Write(data []byte) (written int, err error) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	for out := s.out; written < len(data); {
		switch {
		case s.in.unread:
			return written, s.failure("write", net.ErrClosed)
		case passed(s.writeDeadline):
			return written, s.failure("write", os.ErrDeadlineExceeded)
		case out.end != nil:
			return written, s.failure("write", syscall.EPIPE)
		case out.unread:
			// The writer can't know yet. A host that has lost power answers with a reset once it is back.
			if s.in.orphaned && !passed(s.in.endsAt) {
				s.in.reset(time.Now().Add(s.network.transit(s.in.route)))
			}
			return len(data), nil
		case out.bytes == windowBytes:
			out.writer.sleep(&s.network.mu, s.writeDeadline, time.Time{})
		default:
			part := data[written:min(len(data), written+windowBytes-out.bytes)]
			out.segments = append(out.segments, segment{bytes.Clone(part), time.Now().Add(s.network.transit(out.route))})
			out.bytes += len(part)
			written += len(part)
			out.wakeReader()
		}
	}
	return written, nil
}

func (s *stream) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}

func (s *stream) Close() error { return s.owner.close(s) }

func (s *stream) release() {
	delete(s.owner.sockets, s)
	delete(s.network.pipes, s.in)
	now := time.Now()
	s.in.unread, s.in.segments = true, nil
	s.in.reader.ringBy(now)
	s.in.writer.ringBy(now)
	s.out.writer.ringBy(now)
	if s.out.end == nil {
		s.out.end, s.out.endsAt = io.EOF, now.Add(s.network.transit(s.out.route))
		s.out.wakeReader()
	}
}

func (s *stream) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(s.local) }
func (s *stream) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(s.remote) }

func (s *stream) SetDeadline(at time.Time) error {
	_ = s.SetReadDeadline(at)
	return s.SetWriteDeadline(at)
}

func (s *stream) SetReadDeadline(at time.Time) error {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.readDeadline = at
	s.in.reader.ringBy(at)
	return nil
}

func (s *stream) SetWriteDeadline(at time.Time) error {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.writeDeadline = at
	s.out.writer.ringBy(at)
	return nil
}
