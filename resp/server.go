package resp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"tally/resp/internal/budget"
	"tally/resp/internal/frame"
	"tally/resp/internal/sentinel"
)

const (
	replyPoolBytes = 128 << 20

	// Telling a client that the node is full takes a goroutine for a moment. Past this many, it is just closed.
	maxRefusals = 1024

	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second

	// How long Sentinel's subscribers get to move before a shutdown closes their connections.
	switchHeadStart = 200 * time.Millisecond
)

// Server serves Redis clients.
type Server struct {
	config    Config
	started   time.Time
	commands  commandIndex
	levels    *levels
	metrics   *metrics
	inputPool *budget.Pool // large commands and queued transactions
	replyPool *budget.Pool // unsent replies
	guide     *sentinel.Guide
	lastWatch atomic.Uint64
	warnings  rate.Sometimes // so that clients cannot flood the log

	draining chan struct{}   // closed when connections should finish what they have and close
	halted   context.Context // ends when Shutdown stops waiting
	halt     context.CancelFunc
	running  sync.WaitGroup // one for each of conns, and one for steer

	mu        sync.Mutex
	closed    bool
	listeners []net.Listener
	conns     map[*conn]struct{}
	clients   int // those of conns that were admitted
	lastID    int64
}

// NewServer returns a server that has not begun to serve.
func NewServer(config Config) *Server {
	config.RequestTimeout = cmp.Or(config.RequestTimeout, defaultRequestTimeout)
	config.MaxClients = cmp.Or(config.MaxClients, defaultMaxClients)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{
		config:    config,
		started:   time.Now(),
		levels:    newLevels(),
		inputPool: budget.NewPool(frame.PoolBytes),
		replyPool: budget.NewPool(replyPoolBytes),
		guide:     sentinel.NewGuide(config.RequestTimeout),
		warnings:  rate.Sometimes{First: 10, Interval: 10 * time.Second},
		draining:  make(chan struct{}),
		conns:     map[*conn]struct{}{},
	}
	s.halted, s.halt = context.WithCancel(context.Background())
	s.metrics = newMetrics(s)
	s.commands = newCommandIndex(s.metrics)
	return s
}

// Serve accepts clients from a listener, which it closes. After Shutdown it returns nil.
// Any connection that heeds deadlines will do; TCP and Unix sockets are the fastest.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if !s.addListener(listener) {
		return nil
	}
	pause := minAcceptPause
	for {
		accepted, err := listener.Accept()
		switch {
		case err == nil:
			if !s.admit(accepted) {
				_ = accepted.Close()
			}
			pause = minAcceptPause
		case s.isClosed():
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as running out of file descriptors
			s.warn("cannot accept a client", "error", err)
			s.sleep(pause)
			pause = min(2*pause, maxAcceptPause)
		}
	}
}

// Shutdown stops accepting clients, points Sentinel's subscribers to another node, answers the commands
// that have arrived, and closes each connection. If ctx ends first it cuts the rest off and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.halt()
	if s.closeListeners() {
		s.guide.Leave()
		s.locateMaster()
		if slices.ContainsFunc(s.connections(), func(c *conn) bool { return c.subscribed.Load() }) {
			select {
			case <-time.After(switchHeadStart):
			case <-ctx.Done():
			}
		}
		close(s.draining)
		for _, c := range s.connections() {
			c.wake()
		}
	}
	finished := make(chan struct{})
	go func() {
		s.running.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		for _, c := range s.connections() {
			_ = c.socket.Close()
		}
		return ctx.Err()
	}
}

// CommandsServed is the number of commands that clients have sent since the server was made.
func (s *Server) CommandsServed() uint64 { return s.metrics.commandsServed.Load() }

// admit starts the client's goroutine, unless it reports false.
func (s *Server) admit(accepted net.Conn) bool {
	c := newConn(s, accepted)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	if s.clients < s.config.MaxClients {
		s.clients++
		s.lastID++
		c.id = s.lastID
		s.metrics.connections.Add(1)
	} else if s.metrics.rejections.Add(1); len(s.conns)-s.clients >= maxRefusals {
		return false
	}
	s.conns[c] = struct{}{}
	s.running.Go(func() {
		c.serve()
		s.forget(c)
	})
	return true
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	if c.admitted() {
		s.clients--
	}
}

func (s *Server) addListener(listener net.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.listeners) == 0 && !s.closed {
		s.running.Go(s.steer)
	}
	s.listeners = append(s.listeners, listener)
	return !s.closed
}

// closeListeners reports whether it is the first to do so.
func (s *Server) closeListeners() (first bool) {
	s.mu.Lock()
	first, s.closed = !s.closed, true
	listeners := s.listeners
	s.mu.Unlock()
	for _, listener := range listeners {
		_ = listener.Close()
	}
	return first
}

func (s *Server) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *Server) isDraining() bool {
	select {
	case <-s.draining:
		return true
	default:
		return false
	}
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

func (s *Server) clientCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.clients
}

// sleep is cut short by a shutdown.
func (s *Server) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-s.draining:
	}
}

func (s *Server) warn(message string, attributes ...any) {
	s.warnings.Do(func() { s.config.Logger.Warn(message, attributes...) })
}
