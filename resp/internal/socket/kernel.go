package socket

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// A kernelStream is a socket of the operating system, which says by itself when a call would wait.
type kernelStream struct {
	net.Conn
	raw      syscall.RawConn
	call     attempt
	callFunc func(fd uintptr) // call.run, bound once so that a write allocates nothing
}

func newKernelStream(conn net.Conn, raw syscall.RawConn) *kernelStream {
	s := &kernelStream{Conn: conn, raw: raw}
	s.callFunc = s.call.run
	return s
}

func (s *kernelStream) readNow(p []byte) (int, error) {
	n, err := s.try(syscall.Read, p)
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return 0, errNothingWaiting
	case n == 0 && err == nil:
		return 0, io.EOF
	}
	return n, err
}

func (s *kernelStream) writeNow(p []byte) (int, error) {
	n, err := s.try(syscall.Write, p)
	if errors.Is(err, syscall.EAGAIN) {
		return n, nil
	}
	return n, err
}

// try makes one system call that neither waits nor heeds a deadline.
func (s *kernelStream) try(operation func(int, []byte) (int, error), p []byte) (int, error) {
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
