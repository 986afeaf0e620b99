package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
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
	MethodHeir     Method = 8 // the leader: the member to which it is handing over now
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
	// ErrNotLeading answers a call that only the leader serves.
	ErrNotLeading = fmt.Errorf("%w: this node is not the leader", ErrNotDone)
	// ErrUnknownMethod is a kind of ErrNotDone: the node is still starting, or its release lacks the call.
	ErrUnknownMethod = fmt.Errorf("%w: this node doesn't serve call", ErrNotDone)
)

// A Refusal is ErrRefused with its reason.
type Refusal string

func (r Refusal) Error() string { return string(r) }
func (Refusal) Unwrap() error   { return ErrRefused }

// A Handler answers a call. It may keep the payload, and must not change it.
type Handler func(ctx context.Context, payload []byte) ([]byte, error)

// Handle sets the handler of a method.
func (l *Link) Handle(method Method, handler Handler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handlers[method] = handler
}

// Call makes a call to a member, which may be this node. The call must be safe to repeat.
func (l *Link) Call(ctx context.Context, nodeID string, method Method, payload []byte) ([]byte, error) {
	if nodeID == l.nodeID {
		return l.dispatch(ctx, method, payload)
	}
	return l.call(ctx, target{channel: channelCall, nodeID: nodeID}, method, payload)
}

// Probe asks whichever node is at addr for its report.
func (l *Link) Probe(ctx context.Context, addr string, question []byte) ([]byte, error) {
	return l.call(ctx, target{channel: channelProbe, addr: addr}, MethodDescribe, question)
}

// EndProbes closes the connection that Probe keeps to an address.
func (l *Link) EndProbes(addr string) { l.discardIdle(target{channel: channelProbe, addr: addr}) }

// Resend sends a request again while it fails as on a pooled connection whose other end has since gone away.
// It returns the first failure, unless the request then succeeds or fails for another cause than that it was not sent.
func Resend(pooled int, send func() error) error {
	first := send()
	for err := first; hungUp(err) && pooled > 0; pooled-- {
		if err = send(); !hungUp(err) && !errors.Is(err, ErrNotDone) {
			return err
		}
	}
	return first
}

func hungUp(err error) bool {
	return !errors.Is(err, ErrNotDone) && (errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE))
}

func (l *Link) call(ctx context.Context, to target, method Method, payload []byte) (answer []byte, err error) {
	err = Resend(1, func() error {
		conn, err := l.take(ctx, to)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrNotDone, err)
		}
		if answer, err = conn.call(ctx, method, payload); conn.broken {
			l.discardIdle(to) // they are likely as dead as this one
		} else {
			l.put(to, conn)
		}
		return err
	})
	return answer, err
}

func (l *Link) dispatch(ctx context.Context, method Method, payload []byte) ([]byte, error) {
	l.mu.Lock()
	handler := l.handlers[method]
	l.mu.Unlock()
	if handler == nil {
		return nil, fmt.Errorf("%w %d", ErrUnknownMethod, method)
	}
	return handler(ctx, payload)
}

func (l *Link) take(ctx context.Context, to target) (*callConn, error) {
	l.mu.Lock()
	if idle := l.idle[to]; len(idle) > 0 {
		conn := idle[len(idle)-1]
		l.idle[to] = idle[:len(idle)-1]
		l.mu.Unlock()
		return conn, nil
	}
	l.mu.Unlock()
	conn, err := l.dial(ctx, to)
	if err != nil {
		return nil, err
	}
	return newCallConn(conn, to.channel), nil
}

func (l *Link) put(to target, conn *callConn) {
	l.mu.Lock()
	room := len(l.idle[to]) < maxIdleConns
	if room {
		l.idle[to] = append(l.idle[to], conn)
	}
	l.mu.Unlock()
	if !room {
		conn.close()
	}
}

func (l *Link) discardIdle(to target) {
	l.mu.Lock()
	idle := l.idle[to]
	delete(l.idle, to)
	l.mu.Unlock()
	for _, conn := range idle {
		conn.close()
	}
}

func (l *Link) serveCalls(conn *callConn) {
	defer conn.close()
	for {
		if conn.use == channelProbe {
			_ = conn.conn.SetReadDeadline(time.Now().Add(probeIdleLimit))
		}
		tag, payload, err := conn.receive()
		if err != nil || conn.use == channelProbe && Method(tag) != MethodDescribe {
			return
		}
		ctx, awaitCaller := l.ctx, func() {}
		if Method(tag) == MethodDigest { // the one call that can take minutes
			ctx, awaitCaller = conn.whileCallerWaits(ctx)
		}
		answer, err := l.dispatch(ctx, Method(tag), payload)
		if err != nil {
			answer = []byte(err.Error())
		}
		_ = conn.conn.SetWriteDeadline(time.Now().Add(answerWriteLimit))
		if conn.send(answerTag(err), answer) != nil {
			return
		}
		awaitCaller()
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
	return e.tag == answerNotDone && target == ErrNotDone || e.tag == answerRefused && target == ErrRefused ||
		target == ErrUnknownMethod && strings.HasPrefix(e.text, ErrUnknownMethod.Error())
}
