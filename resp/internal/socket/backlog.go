package socket

import (
	"errors"
	"os"
	"slices"
	"time"

	"tally/resp/internal/budget"
)

const (
	chunkBytes     = 64 << 10
	toleratedBytes = 4 << 10 // of backlog, however short memory is

	// A client that takes no byte for this long while its commands wait for room gets no more of them run.
	roomTimeout = 5 * time.Second
	// A client that neither takes a byte nor asks for more for this long is disconnected.
	writeTimeout = time.Minute
)

// ErrNotReading means that the client has stopped taking its replies.
var ErrNotReading = errors.New("the client does not read its replies")

// AwaitRoom waits until at most limitBytes are unsent, or none while the pool is tight.
// It reports false if the client stops reading first.
func (s *Socket) AwaitRoom(limitBytes int) bool {
	const interval = budget.Patience / 10 // for looking at the pool, in which others may make room
	for stalled := time.Duration(0); !s.hasRoom(limitBytes); {
		if stalled >= roomTimeout {
			return false
		}
		select {
		case <-s.progress:
			stalled = 0
		case <-time.After(interval):
			stalled += interval
		}
	}
	return true
}

func (s *Socket) hasRoom(limitBytes int) bool {
	switch unsent := int(s.unsentBytes.Load()); {
	case unsent > limitBytes: // its own doing, and no reason for anyone to give way
		return false
	case unsent > 0 && s.pool.Tight():
		s.pool.NoteShortage()
		return false
	}
	return true
}

// UnsentBytes is the size of the backlog. Any goroutine may ask.
func (s *Socket) UnsentBytes() int { return int(s.unsentBytes.Load()) }

// Err is the reason why replies were lost, if any were.
func (s *Socket) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func (s *Socket) enqueue(p []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	s.pool.Add(len(p))
	for part := range slices.Chunk(p, chunkBytes) {
		if last := len(s.chunks) - 1; last >= 0 && len(s.chunks[last])+len(part) <= chunkBytes {
			s.chunks[last] = append(s.chunks[last], part...)
		} else {
			s.chunks = append(s.chunks, slices.Clone(part))
		}
	}
	if s.unsentBytes.Add(int64(len(p))) == int64(len(p)) {
		go s.sendBacklog()
	}
	return nil
}

func (s *Socket) sendBacklog() {
	for more := true; more; {
		s.mu.Lock()
		chunk := s.chunks[0]
		s.chunks[0], s.chunks = nil, s.chunks[1:]
		s.mu.Unlock()

		err := s.send(chunk)

		s.mu.Lock()
		done := len(chunk)
		if err != nil {
			_ = s.Close() // before unsentBytes drops, so that nothing is written behind the gap
			s.err, s.chunks, done = err, nil, int(s.unsentBytes.Load())
		}
		s.pool.Add(-done)
		more = s.unsentBytes.Add(int64(-done)) > 0
		s.mu.Unlock()

		select {
		case s.progress <- struct{}{}:
		default:
		}
	}
}

// send writes one chunk. A growing backlog is a sign of life too: the client is still sending its pipeline.
func (s *Socket) send(chunk []byte) error {
	aliveAt := time.Now()
	for {
		unsent := s.unsentBytes.Load()
		deadline := time.Now().Add(budget.Patience)
		_ = s.stream.SetWriteDeadline(deadline)
		n, err := s.stream.Write(chunk)
		chunk = chunk[n:]
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded), time.Now().Before(deadline): // a *tls.Conn repeats its first timeout
			return err
		case n > 0 || s.unsentBytes.Load() > unsent:
			aliveAt = time.Now()
		case time.Since(aliveAt) >= writeTimeout, s.hogging(unsent):
			return ErrNotReading
		}
	}
}

// hogging reports whether a stalled backlog of this size should make way for other clients.
func (s *Socket) hogging(unsentBytes int64) bool {
	return s.pool.Contended() && s.pool.Tight() && unsentBytes > toleratedBytes
}
