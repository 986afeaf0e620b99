package link

import (
	"bufio"
	"context"
	"fmt"
	"net"
)

// A callConn carries one call at a time.
type callConn struct {
	conn   net.Conn
	use    channel
	in     *bufio.Reader
	out    *bufio.Writer
	broken bool
}

func newCallConn(conn net.Conn, use channel) *callConn {
	return &callConn{
		conn: conn, use: use,
		in: bufio.NewReaderSize(conn, connBufferBytes), out: bufio.NewWriterSize(conn, connBufferBytes),
	}
}

// call makes one call. If ctx ends first, the connection is closed.
func (c *callConn) call(ctx context.Context, method Method, payload []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotDone, err)
	}
	keep := context.AfterFunc(ctx, c.close)
	var tag byte
	var answer []byte
	err := c.send(byte(method), payload)
	if err == nil {
		tag, answer, err = c.receive()
	}
	if c.broken = !keep() || err != nil; c.broken {
		c.close()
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

// whileCallerWaits returns a context that ends when the caller hangs up or makes its next call.
// await waits for either, and must come before the next receive.
func (c *callConn) whileCallerWaits(ctx context.Context) (_ context.Context, await func()) {
	ctx, cancel := context.WithCancel(ctx)
	heard := make(chan struct{})
	go func() {
		_, _ = c.in.Peek(1)
		cancel()
		close(heard)
	}()
	return ctx, func() { <-heard }
}

func (c *callConn) close() { _ = c.conn.Close() }

func (c *callConn) send(tag byte, payload []byte) error {
	if err := writeFrame(c.out, tag, payload); err != nil {
		return err
	}
	return c.out.Flush()
}

func (c *callConn) receive() (tag byte, payload []byte, err error) {
	if c.use == channelProbe {
		return readFrame(c.in, maxProbeBytes)
	}
	return readFrame(c.in, maxCallBytes)
}
