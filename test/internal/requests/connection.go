package requests

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"time"
)

const (
	bufferBytes = 4 << 10
	// lateAnswerLimit is how long a request on a connection of its own waits for its answer.
	lateAnswerLimit = 30 * time.Second
)

// A connection carries one request at a time. So the first byte that follows an answer starts a
// request, and nothing needs decoding while there is no rule.
type connection struct {
	relay            *Relay
	sender, receiver net.Conn
	dial             Dial
	fromSender       *bufio.Reader
	caller, callee   hello

	ctx context.Context // ends with the connection
	end context.CancelFunc

	answered atomic.Bool
	muted    atomic.Bool // the sender gets no more answers
}

func newConnection(relay *Relay, sender, receiver net.Conn, dial Dial) *connection {
	c := &connection{relay: relay, sender: sender, receiver: receiver, dial: dial, fromSender: bufio.NewReaderSize(sender, bufferBytes)}
	c.ctx, c.end = context.WithCancel(relay.ctx)
	return c
}

func (c *connection) close() {
	c.end()
	_ = c.sender.Close()
	_ = c.receiver.Close()
}

func (c *connection) run() {
	defer c.close()
	defer context.AfterFunc(c.relay.ctx, c.close)()
	first, err := c.fromSender.Peek(1)
	if err != nil {
		return
	}
	isPeer := first[0] == helloTag
	if isPeer && !c.shakeHands() {
		return
	}
	c.answered.Store(isPeer)
	c.relay.start(c.passAnswers)
	for framed := isPeer; err == nil; {
		if first, err = c.fromSender.Peek(1); err != nil {
			return
		}
		startsRequest := framed && c.answered.Swap(false)
		if rule := *c.relay.rule.Load(); startsRequest && rule != nil {
			err = c.judge(rule)
			continue
		}
		// A snapshot can be answered before its end, and is the last request on its connection.
		if startsRequest && c.caller.opensRaft() && first[0] == snapshotTag {
			framed = false
		}
		arrived, _ := c.fromSender.Peek(c.fromSender.Buffered())
		_, err = c.receiver.Write(arrived)
		_, _ = c.fromSender.Discard(len(arrived))
	}
}

func (c *connection) shakeHands() bool {
	var err error
	if c.caller, err = readHello(c.fromSender); err != nil {
		return false
	}
	if c.callee, err = c.greet(c.receiver); err != nil {
		return false
	}
	_, err = c.sender.Write(c.callee.frame)
	return err == nil
}

func (c *connection) greet(receiver net.Conn) (hello, error) {
	if _, err := receiver.Write(c.caller.frame); err != nil {
		return hello{}, err
	}
	return readHello(receiver)
}

func (c *connection) passAnswers() {
	defer c.close()
	buffer := make([]byte, bufferBytes)
	for {
		size, err := c.receiver.Read(buffer)
		if size > 0 && !c.muted.Load() {
			c.answered.Store(true)
			_, err = c.sender.Write(buffer[:size])
		}
		if err != nil {
			return
		}
	}
}

// judge reads a whole request and carries out its fate.
func (c *connection) judge(rule Rule) error {
	read := readCall
	if c.caller.opensRaft() {
		read = readRaft
	}
	kind, request, err := read(c.fromSender)
	if err != nil {
		return err
	}
	fate := rule(Request{Kind: kind, From: c.caller.Node, To: c.callee.Node})
	c.muted.Store(fate.LoseAnswer)
	if fate.Cut {
		c.close()
	}
	for _, delay := range fate.Copies {
		c.relay.start(func() {
			if delay.wait(c.relay.ctx) {
				c.deliverAlone(request, fate.Answered)
			}
		})
	}
	switch {
	case fate.Lose:
	case fate.Cut || fate.Hold != Delay{}:
		c.relay.start(func() { c.deliverLate(request, fate) })
	default:
		_, err = c.receiver.Write(request)
	}
	return err
}

func (c *connection) deliverLate(request []byte, fate Fate) {
	switch {
	case !fate.Hold.wait(c.relay.ctx):
	case c.ctx.Err() != nil:
		c.deliverAlone(request, fate.Answered)
	default:
		_, _ = c.receiver.Write(request) // passAnswers notices a broken connection
	}
}

// deliverAlone sends a request on a new connection. If the receiver can't be reached, it is lost.
func (c *connection) deliverAlone(request []byte, answered func()) {
	ctx, cancel := context.WithTimeout(c.relay.ctx, lateAnswerLimit)
	defer cancel()
	receiver, err := c.dial(ctx)
	if err != nil {
		return
	}
	defer receiver.Close()
	defer context.AfterFunc(ctx, func() { _ = receiver.Close() })()
	if callee, err := c.greet(receiver); err != nil || callee.Refusal != "" {
		return
	}
	if _, err := receiver.Write(request); err != nil {
		return
	}
	if _, err := receiver.Read(make([]byte, bufferBytes)); err == nil && answered != nil {
		answered()
	}
}
