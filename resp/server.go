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

	"tally/fsm"
	"tally/resp/internal/budget"
	"tally/resp/internal/frame"
	"tally/resp/internal/sentinel"
)

const (
	replyPoolBytes = 128 << 20

	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second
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
	admission *admission
	master    masterState
	denials   denialLog
	lastWatch atomic.Uint64
	blocked   atomic.Int32   // connections that wait in an XREAD
	warnings  rate.Sometimes // so that clients cannot flood the log

	sweptUsers fsm.Users // as wakeDeleted last saw them
	sweepDue   atomic.Bool

	draining chan struct{}   // closed when connections should finish what they have and close
	halted   context.Context // ends when Shutdown stops waiting
	halt     context.CancelFunc
	running  sync.WaitGroup // one for each of conns, and one for watchMaster

	mu        sync.Mutex
	closed    bool
	listeners []net.Listener
	conns     map[*conn]struct{}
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
		admission: newAdmission(config),
		master:    masterState{tracker: sentinel.NewTracker(config.RequestTimeout)},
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
			s.admit(newConn(s, accepted))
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

// Shutdown points Sentinel clients to another node, stops accepting clients, answers the commands
// that have arrived, and closes each connection. If ctx ends first it cuts the rest off and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.halt()
	s.moveClients(ctx)
	if s.closeListeners() {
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

func (s *Server) admit(c *conn) {
	hopeful := s.admission.arrive(c)
	if !s.addConn(c) {
		s.admission.leave(c)
		_ = c.socket.Close()
		return
	}
	go func() {
		defer s.removeConn(c)
		defer s.admission.leave(c)
		c.serve(hopeful)
	}()
}

// addConn reports false after a shutdown has begun.
func (s *Server) addConn(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return false
	}
	s.lastID++
	c.id, s.conns[c] = s.lastID, struct{}{}
	s.running.Add(1)
	return true
}

func (s *Server) removeConn(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	s.running.Done()
}

func (s *Server) addListener(listener net.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.listeners) == 0 && !s.closed {
		s.running.Go(s.watchMaster)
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

func (s *Server) clientCount() int { return s.admission.clients() }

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
