// Package client is test support: a client that shows a reply exactly as it was sent, in RESP2 or RESP3, and
// never reconnects or resends. The tools use redigo, which has no RESP3 and can't tell RESP2's two nulls apart.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"tally/internal/reply"
)

// Options say how to connect. The zero value is plain TCP without a password or a timeout.
type Options struct {
	User     string // empty for the default user
	Password string // empty to skip AUTH
	TLS      *tls.Config
	Timeout  time.Duration // for the dial, and for each write and each reply; 0 waits for ever

	// Dial replaces net.Dialer's DialContext.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Conn is a connection to one server. One goroutine may send and flush while another receives,
// and any may close it.
type Conn struct {
	socket   timedSocket
	reader   *Reader
	readErr  error // once set, the socket is closed: a late reply would answer the wrong command
	unsent   []byte
	writeErr error // once set, nothing more is written: half a command may have gone out
}

// timedSocket starts a reply's timeout at its first read, so that buffered replies cost no timer.
type timedSocket struct {
	net.Conn
	timeout time.Duration
	started bool
}

func (s *timedSocket) deadline() time.Time {
	if s.timeout == 0 {
		return time.Time{}
	}
	return time.Now().Add(s.timeout)
}

func (s *timedSocket) Read(into []byte) (int, error) {
	if !s.started {
		s.started = true
		if err := s.SetReadDeadline(s.deadline()); err != nil {
			return 0, err
		}
	}
	return s.Conn.Read(into)
}

// Dial connects to addr and signs in; ctx governs only that. A refused password wraps an Error.
func Dial(ctx context.Context, addr string, options Options) (*Conn, error) {
	socket, err := options.connect(ctx, addr)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: timedSocket{Conn: socket, timeout: options.Timeout}}
	c.reader = NewReader(&c.socket)
	if options.Password == "" {
		return c, nil
	}
	auth := []string{"AUTH", options.Password}
	if options.User != "" {
		auth = []string{"AUTH", options.User, options.Password}
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	_, err = c.Do(auth...)
	if !stop() {
		err = ctx.Err()
	}
	if errors.Is(err, io.EOF) && options.TLS == nil {
		err = fmt.Errorf("%w; the server may expect TLS", err)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("sign in to %s: %w", addr, err)
	}
	return c, nil
}

func (o Options) connect(ctx context.Context, addr string) (net.Conn, error) {
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	if o.Dial == nil {
		o.Dial = new(net.Dialer).DialContext
	}
	socket, err := o.Dial(ctx, "tcp", addr)
	if err != nil || o.TLS == nil {
		return socket, err
	}
	config := o.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", addr, err)
	}
	return secured, nil
}

// Do sends one command and returns the next reply, as Receive does.
func (c *Conn) Do(args ...string) (Value, error) {
	c.Send(args...)
	if err := c.Flush(); err != nil {
		return Value{}, err
	}
	return c.Receive()
}

// Send queues a command. Nothing is written before Flush.
func (c *Conn) Send(args ...string) {
	c.unsent = reply.Array(c.unsent, len(args))
	for _, arg := range args {
		c.unsent = reply.BulkString(c.unsent, arg)
	}
}

// SendBytes is Send for byte slices, which it copies.
func (c *Conn) SendBytes(args ...[]byte) {
	c.unsent = reply.Array(c.unsent, len(args))
	for _, arg := range args {
		c.unsent = reply.Bulk(c.unsent, arg)
	}
}

// Flush writes the queued commands. After an error any of them may have run, and replies that had
// already arrived can still be received.
func (c *Conn) Flush() error {
	if c.writeErr == nil {
		c.writeErr = c.socket.SetWriteDeadline(c.socket.deadline())
	}
	if c.writeErr == nil && len(c.unsent) > 0 {
		_, c.writeErr = c.socket.Write(c.unsent)
	}
	c.unsent = c.unsent[:0]
	return c.writeErr
}

// Receive returns the next reply. An error reply is both a Value and an Error. Any other error, a
// timeout too, has closed the connection.
func (c *Conn) Receive() (Value, error) {
	if c.readErr != nil {
		return Value{}, c.readErr
	}
	c.socket.started = false
	value, err := c.reader.Read()
	if err != nil {
		c.readErr = err
		c.Close()
	}
	if value.Kind == reply.KindError {
		err = Error(value.Text)
	}
	return value, err
}

// SetTimeout replaces Options.Timeout. No other call may be under way.
func (c *Conn) SetTimeout(timeout time.Duration) { c.socket.timeout = timeout }

// Close drops the connection and ends any call that is waiting on it.
func (c *Conn) Close() error { return c.socket.Close() }
