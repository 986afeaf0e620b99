package resp

import (
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tally/internal/reply"
	"tally/resp/internal/budget"
	"tally/resp/internal/frame"
	"tally/resp/internal/socket"
)

const (
	handshakeTimeout = 10 * time.Second

	// At a shutdown, a client that keeps sending is served for this much longer.
	drainWindow = time.Second

	// A client that is still sending when its connection ends may pause this long, and yet read the last reply.
	lingerQuiet   = 5 * time.Second
	shutdownQuiet = 250 * time.Millisecond
)

// A conn is one client. Its goroutine owns every field unless a comment says otherwise.
type conn struct {
	server     *Server
	id         int64 // set before the goroutine starts
	created    time.Time
	clientAddr netip.AddrPort // zero unless the client came over TCP
	socket     *socket.Socket
	stream     io.ReadWriter // socket, or TLS on top of it
	in         *frame.Reader
	outLease   budget.Lease // covers replies from when they are known until the socket has them

	*round // nil while the connection waits for input

	profile
	account        account
	authenticated  bool
	proven         bool // see admission
	cachingRefused bool // the last command was CLIENT CACHING
	transaction    transaction
	watch          watch
	subscriptions  subscriptions

	// failingUntil is set from a failed request until the input that had arrived behind it is used up.
	// Meanwhile data commands fail without being run. The time bounds this for a client that never pauses.
	failingUntil       time.Time
	inputBehindFailure bool      // whether any input was waiting when the request failed
	leaveBy            time.Time // set once a shutdown has been noticed
	closing            bool      // no further command runs
	cutOff             bool      // no further reply is written
	hasDeadline        bool      // the socket may have a read deadline

	// Other goroutines use these.
	hasPlace   atomic.Bool   // it counts toward MaxClients
	unproven   *list.Element // belongs to admission
	woken      atomic.Bool
	subscribed atomic.Bool
	shownMu    sync.Mutex
	shown      profile // a copy for CLIENT LIST
}

func newConn(s *Server, accepted net.Conn) *conn {
	sock := socket.New(accepted, s.replyPool)
	c := &conn{server: s, created: time.Now(), socket: sock, stream: sock, in: frame.NewReader(s.inputPool)}
	if addr, ok := accepted.RemoteAddr().(*net.TCPAddr); ok {
		c.clientAddr = addr.AddrPort()
	}
	c.transaction.lease = s.inputPool.Lease(freeTransactionBytes)
	c.outLease = s.replyPool.Lease(smallWriteBytes)
	c.activeAt = c.created
	c.signOut()
	c.show()
	return c
}

func (c *conn) serve(hopeful bool) {
	defer c.close()
	if !c.handshake() {
		return
	}
	if !hopeful {
		c.beginRound()
		c.turnAway()
		c.endRound()
	}
	for !c.closing && c.receive() {
		c.runBuffered()
	}
}

func (c *conn) handshake() bool {
	if c.server.config.TLS == nil {
		return true
	}
	secure := tls.Server(c.socket, c.server.config.TLS)
	c.setDeadline(time.Now().Add(handshakeTimeout))
	if c.server.isDraining() { // the deadline may have replaced that of a wake
		return false
	}
	if err := secure.Handshake(); err != nil {
		if !errors.Is(err, io.EOF) { // a port check
			c.server.warn("TLS handshake with a client failed", "client", c.socket.RemoteAddr(), "error", err)
		}
		return false
	}
	c.stream = secure
	return true
}

func (c *conn) close() {
	c.in.Close()
	c.endTransaction()
	c.transaction.lease.Resize(0)
	if c.watch.id != 0 {
		c.server.config.Backend.Release(c.watch.id)
	}
	if secure, ok := c.stream.(*tls.Conn); ok {
		_ = secure.CloseWrite()
	}
	quiet := lingerQuiet
	if c.server.isDraining() {
		quiet = shutdownQuiet
	}
	c.socket.Finish(quiet)
	if errors.Is(c.socket.Err(), socket.ErrNotReading) {
		c.server.warn("dropped a client that does not read its replies", "client", c.socket.RemoteAddr())
	}
}

// dismiss sends a last error. All earlier replies must have been written.
func (c *conn) dismiss(errorText string) {
	c.closing, c.cutOff = true, true
	last := reply.Error(nil, errorText)
	c.server.metrics.countErrors(last)
	_, _ = c.stream.Write(last)
}

// wake makes the connection's goroutine look for notices and for a shutdown. Any goroutine may call it.
func (c *conn) wake() {
	c.woken.Store(true)
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
}

// receive waits for more input, and reports whether there is some.
func (c *conn) receive() bool {
	if err := c.in.MakeRoom(); err != nil {
		c.dismiss(err.Error())
		return false
	}
	for !c.closing {
		deadline := c.inputDeadline()
		c.setDeadline(deadline)
		if c.woken.Load() { // after setDeadline, which may have undone the wake's own
			c.heedWake()
			continue
		}
		if !c.leaveBy.IsZero() && c.in.Buffered() == 0 {
			return time.Now().Before(c.leaveBy) && c.poll()
		}
		err := c.in.Fill(c.stream)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			for c.in.Full() && c.in.Widen(c.server.inputPool) && c.poll() {
				// A deep pipeline makes one request.
			}
			return err == nil
		}
		c.hasDeadline = true
		if !deadline.IsZero() && !time.Now().Before(deadline) {
			c.heedSilence()
		}
	}
	return false
}

// inputDeadline is zero for an ordinary client, which therefore costs no timer.
func (c *conn) inputDeadline() time.Time {
	if c.leaveBy.IsZero() && (c.in.Grown() || c.transaction.lease.Held()) {
		return time.Now().Add(budget.Patience)
	}
	return c.leaveBy
}

func (c *conn) setDeadline(deadline time.Time) {
	if c.hasDeadline || !deadline.IsZero() {
		_ = c.socket.SetReadDeadline(deadline)
		c.hasDeadline = !deadline.IsZero()
	}
}

func (c *conn) heedWake() {
	c.woken.Store(false)
	c.hasDeadline = true
	c.announceMaster()
	c.closing = c.closing || c.userDeleted()
	if c.leaveBy.IsZero() && c.server.isDraining() {
		c.leaveBy = time.Now().Add(drainWindow)
	}
}

// heedSilence takes memory back from a client that has paused.
func (c *conn) heedSilence() {
	c.in.Shrink()
	switch {
	case !c.leaveBy.IsZero():
		c.closing = true
	case (c.in.Held() || c.transaction.lease.Held()) && c.server.inputPool.Contended():
		c.dismiss(frame.ErrNoMemory.Error())
	}
}

// poll reads what has already arrived, and reports whether that was anything. The last command stays valid.
func (c *conn) poll() bool {
	c.socket.Polling = true
	err := c.in.Fill(c.stream)
	c.socket.Polling = false
	return err == nil
}

// runBuffered runs and answers every whole command that has been read.
func (c *conn) runBuffered() {
	c.beginRound()
	defer c.endRound()
	for !c.closing {
		args, err := c.in.Next(c.authenticated)
		switch {
		case err != nil:
			c.submit()
			c.fail(err.Error())
			c.closing = true
		case args != nil && !c.proven && c.authenticated && !c.prove():
		case args != nil:
			c.dispatch(args)
			if c.full() {
				c.submit()
			}
		case len(c.gaps) > 0:
			c.execute() // a failure may read more input, so look again
		case !c.keepFailing():
			return
		}
	}
}
