package peer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

// A Method names a call. The numbers are part of the peer protocol.
type Method byte

// The calls that nodes make to each other.
const (
	MethodDescribe Method = 1 // any node: its report
	MethodPropose  Method = 2 // the leader: commit a proposal
	MethodRead     Method = 3 // the leader: answer a batch of reads
	MethodTerm     Method = 4 // a voter: its current term
	MethodMark     Method = 5 // the leader: commit an empty entry and give its index
	MethodDigest   Method = 6 // any member: hash its state at a mark
	MethodChange   Method = 7 // the leader: an operator's change
)

// The tags of an answer's frame. The payload of all but answerOK is an error's text.
const (
	answerOK byte = iota
	answerNotDone
	answerRefused
	answerFailed
)

const (
	maxIdleConns     = 4
	connBufferBytes  = 32 << 10
	answerWriteLimit = 30 * time.Second
	probeIdleLimit   = 30 * time.Second
)

var (
	// ErrNotDone means that a call had no effect and never will. After other errors it may have.
	ErrNotDone = errors.New("not done")
	// ErrRefused means that a call had no effect, and that trying again won't help.
	ErrRefused = errors.New("refused")
)

// A Handler answers a call. It may keep the payload, and must not change it.
type Handler func(ctx context.Context, payload []byte) ([]byte, error)

// Handle sets the handler of a method.
func (l *Link) Handle(method Method, handler Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handlers[method] = handler
}

// Call makes a call to a member, which may be this node.
func (l *Link) Call(ctx context.Context, nodeID string, method Method, payload []byte) ([]byte, error) {
	if nodeID == l.nodeID {
		return l.dispatch(ctx, method, payload)
	}
	conn, err := l.take(ctx, nodeID)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotDone, err)
	}
	answer, err := conn.Call(ctx, method, payload)
	if conn.broken {
		l.discardIdle(nodeID) // they are likely as dead as this one
	} else {
		l.put(nodeID, conn)
	}
	return answer, err
}

// DialProbe connects to whichever node is at addr, for MethodDescribe.
func (l *Link) DialProbe(ctx context.Context, addr string) (*Conn, error) {
	conn, err := l.dial(ctx, channelProbe, addr, "")
	if err != nil {
		return nil, err
	}
	return newConn(conn, channelProbe), nil
}

func (l *Link) dispatch(ctx context.Context, method Method, payload []byte) ([]byte, error) {
	l.mu.Lock()
	handler := l.handlers[method]
	l.mu.Unlock()
	if handler == nil {
		return nil, fmt.Errorf("%w: this node doesn't serve call %d", ErrNotDone, method)
	}
	return handler(ctx, payload)
}

func (l *Link) take(ctx context.Context, nodeID string) (*Conn, error) {
	l.mu.Lock()
	if idle := l.idle[nodeID]; len(idle) > 0 {
		conn := idle[len(idle)-1]
		l.idle[nodeID] = idle[:len(idle)-1]
		l.mu.Unlock()
		return conn, nil
	}
	l.mu.Unlock()
	conn, err := l.dialNode(ctx, channelCall, nodeID)
	if err != nil {
		return nil, err
	}
	return newConn(conn, channelCall), nil
}

func (l *Link) put(nodeID string, conn *Conn) {
	l.mu.Lock()
	room := len(l.idle[nodeID]) < maxIdleConns
	if room {
		l.idle[nodeID] = append(l.idle[nodeID], conn)
	}
	l.mu.Unlock()
	if !room {
		conn.Close()
	}
}

func (l *Link) discardIdle(nodeID string) {
	l.mu.Lock()
	idle := l.idle[nodeID]
	delete(l.idle, nodeID)
	l.mu.Unlock()
	for _, conn := range idle {
		conn.Close()
	}
}

func (l *Link) serveCalls(conn *Conn) {
	defer conn.Close()
	for {
		if conn.use == channelProbe {
			_ = conn.conn.SetReadDeadline(time.Now().Add(probeIdleLimit))
		}
		tag, payload, err := conn.receive()
		if err != nil || conn.use == channelProbe && Method(tag) != MethodDescribe {
			return
		}
		answer, err := l.dispatch(l.ctx, Method(tag), payload)
		if err != nil {
			answer = []byte(err.Error())
		}
		_ = conn.conn.SetWriteDeadline(time.Now().Add(answerWriteLimit))
		if conn.send(answerTag(err), answer) != nil {
			return
		}
	}
}

func answerTag(err error) byte {
	switch {
	case err == nil:
		return answerOK
	case errors.Is(err, ErrNotDone):
		return answerNotDone
	case errors.Is(err, ErrRefused):
		return answerRefused
	}
	return answerFailed
}

// remoteError is a handler's error, on the caller's side.
type remoteError struct {
	tag  byte
	text string
}

func (e remoteError) Error() string { return e.text }

func (e remoteError) Is(target error) bool {
	return e.tag == answerNotDone && target == ErrNotDone || e.tag == answerRefused && target == ErrRefused
}

// A Conn carries one call at a time.
type Conn struct {
	conn   net.Conn
	use    channel
	in     *bufio.Reader
	out    *bufio.Writer
	broken bool
}

func newConn(conn net.Conn, use channel) *Conn {
	return &Conn{
		conn: conn, use: use,
		in: bufio.NewReaderSize(conn, connBufferBytes), out: bufio.NewWriterSize(conn, connBufferBytes),
	}
}

// Call makes one call. If ctx ends first, the connection is closed.
func (c *Conn) Call(ctx context.Context, method Method, payload []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotDone, err)
	}
	keep := context.AfterFunc(ctx, c.Close)
	var tag byte
	var answer []byte
	err := c.send(byte(method), payload)
	if err == nil {
		tag, answer, err = c.receive()
	}
	if c.broken = !keep() || err != nil; c.broken {
		c.Close()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, err
	case tag != answerOK:
		return nil, remoteError{tag, string(answer)}
	}
	return answer, nil
}

// Close ends the connection.
func (c *Conn) Close() { _ = c.conn.Close() }

func (c *Conn) send(tag byte, payload []byte) error {
	if err := writeFrame(c.out, tag, payload); err != nil {
		return err
	}
	return c.out.Flush()
}

func (c *Conn) receive() (tag byte, payload []byte, err error) {
	if c.use == channelProbe {
		return readFrame(c.in, maxProbeBytes)
	}
	return readFrame(c.in, maxCallBytes)
}
