// Package redisconn is the tools' connection to Tally or a Redis: redigo, with typed replies and a limit on
// their size. It never reconnects or resends, so its caller knows how often a command can have run.
package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// Options say how to connect. The zero value is plain TCP without a password or a timeout.
type Options struct {
	User     string // empty for the default user
	Password string // empty to skip AUTH
	TLS      *tls.Config
	Timeout  time.Duration // for the dial, and for each write and each reply; 0 waits for ever
}

// Conn is a connection to one server, for one goroutine. Any other may close it.
type Conn struct {
	redigo redis.Conn
	socket *socket
	args   []any // reused, so that a command costs no list of its own
}

// Dial connects to addr and signs in; ctx governs only that.
func Dial(ctx context.Context, addr string, options Options) (*Conn, error) {
	dialer := &net.Dialer{Timeout: options.Timeout}
	dial := dialer.DialContext
	if options.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: options.TLS}).DialContext
	}
	opened, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := newConn(opened, options.Timeout)
	if options.Password == "" {
		return c, nil
	}
	stop := context.AfterFunc(ctx, c.Close)
	err = c.signIn(options)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("sign in to %s: %w", addr, err)
	}
	return c, nil
}

func newConn(opened net.Conn, timeout time.Duration) *Conn {
	s := &socket{Conn: opened, timeout: timeout}
	return &Conn{redigo: redis.NewConn(s, 0, 0), socket: s}
}

func (c *Conn) signIn(options Options) error {
	const echoedBytes = 16 // a server that doesn't know AUTH repeats its arguments, or their start
	auth := []string{"AUTH", options.Password}
	if options.User != "" {
		auth = []string{"AUTH", options.User, options.Password}
	}
	_, err := c.Do(auth...)
	switch code := Code(err); {
	case errors.Is(err, io.EOF) && options.TLS == nil:
		return fmt.Errorf("%w; the server may expect TLS", err)
	case code == "" || code == "WRONGPASS":
		return err
	case strings.HasPrefix(err.Error(), "ERR invalid password"): // before Redis 6
		return Error("WRONGPASS invalid password")
	case strings.Contains(err.Error(), "without any password configured"), strings.Contains(err.Error(), "no password is set"):
		return ErrNeedlessPassword
	case strings.Contains(err.Error(), options.Password[:min(len(options.Password), echoedBytes)]):
		return errors.New("the server did not accept AUTH")
	}
	return err
}

// Do sends one command and returns the next reply, as Receive does.
func (c *Conn) Do(args ...string) (Value, error) {
	c.Send(args...)
	if err := c.Flush(); err != nil {
		return Value{}, err
	}
	return c.Receive()
}

// Send buffers a command, and writes when the buffer is full. Flush reports a failure.
func (c *Conn) Send(args ...string) {
	c.args = c.args[:0]
	for _, arg := range args[1:] {
		c.args = append(c.args, arg)
	}
	c.SendPrepared(args[0], c.args)
}

// SendPrepared is Send for arguments in redigo's form, which a caller can keep and so send without allocating.
func (c *Conn) SendPrepared(name string, args redis.Args) {
	_ = c.redigo.Send(name, args...) // redigo keeps the error
}

// Flush writes the buffered commands. After an error any of them may have run.
func (c *Conn) Flush() error {
	_ = c.redigo.Flush()
	return c.redigo.Err()
}

// Receive returns the next reply. An error reply is both a Value and an Error. Any other error, a
// timeout too, has closed the connection: a late reply would answer the wrong command.
func (c *Conn) Receive() (Value, error) {
	if err := c.redigo.Err(); err != nil {
		return Value{}, err
	}
	c.socket.beginReply()
	answer, err := c.redigo.Receive()
	if err == nil {
		return valueOf(answer), nil
	}
	if refusal, ok := errors.AsType[redis.Error](err); ok {
		return valueOf(refusal), Error(refusal)
	}
	return Value{}, err
}

// SetTimeout replaces Options.Timeout.
func (c *Conn) SetTimeout(timeout time.Duration) { c.socket.timeout = timeout }

// Close drops the connection and ends any call that is waiting on it.
func (c *Conn) Close() { _ = c.redigo.Close() }
