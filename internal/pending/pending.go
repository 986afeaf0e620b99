// Package pending bounds the connections that a port holds for callers who have proved nothing yet.
//
// A timeout alone does not keep such a port open: silent callers can come back as fast as they are closed.
// So a newcomer always gets a place, and the oldest connection pays for it.
package pending

import (
	"io"
	"slices"
	"sync"
	"time"
)

// evictionInterval paces a full queue. In a flood a queue of n gives each caller n times this long to speak,
// and the kernel's backlog of 4,096 still moves through it in about 4 s.
const evictionInterval = time.Millisecond

// silentInterval is the pace for connections that are listened to and say nothing. Other nodes
// wait only a second for a handshake, so the backlog must move through in less than that.
const silentInterval = evictionInterval / 5

// Queue is a bounded set of connections, oldest first. It is safe for concurrent use, and starts no goroutine.
type Queue struct {
	limit int

	mu      sync.Mutex
	entries []entry
}

type entry struct {
	conn        io.Closer
	addedAt     time.Time
	silentSince time.Time // zero unless a read waits for its first bytes
}

// NewQueue returns an empty queue for up to limit connections, which must be at least 1.
func NewQueue(limit int) *Queue { return &Queue{limit: limit} }

// Add puts conn last. If the queue is full it closes the first, once that has had its time.
// Call it from the accept loop, so that a flood waits in the kernel, where it takes no descriptors.
func (q *Queue) Add(conn io.Closer) {
	for {
		evicted, added := q.tryAdd(conn)
		if evicted != nil {
			_ = evicted.Close()
		}
		if added {
			return
		}
		time.Sleep(evictionInterval)
	}
}

// Listening notes that a read waits for conn's first bytes. Until Heard, it gives way first and sooner.
func (q *Queue) Listening(conn io.Closer) { q.setSilentSince(conn, time.Now()) }

// Heard notes that conn has spoken.
func (q *Queue) Heard(conn io.Closer) { q.setSilentSince(conn, time.Time{}) }

func (q *Queue) setSilentSince(conn io.Closer, since time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if at := q.find(conn); at >= 0 {
		q.entries[at].silentSince = since
	}
}

func (q *Queue) tryAdd(conn io.Closer) (evicted io.Closer, added bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := time.Now()
	if len(q.entries) == q.limit {
		at, since, interval := 0, q.entries[0].addedAt, evictionInterval
		if silent := slices.IndexFunc(q.entries, func(e entry) bool { return !e.silentSince.IsZero() }); silent >= 0 {
			at, since, interval = silent, q.entries[silent].silentSince, silentInterval
		}
		if now.Sub(since) < time.Duration(q.limit)*interval {
			return nil, false
		}
		evicted = q.entries[at].conn
		q.entries = slices.Delete(q.entries, at, at+1)
	}
	q.entries = append(q.entries, entry{conn: conn, addedAt: now})
	return evicted, true
}

// Remove takes out a connection that has proved itself or has ended. It reports whether conn was still there.
func (q *Queue) Remove(conn io.Closer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, found := q.take(conn)
	return found
}

// Replace takes conn out and puts successor last, without a wait. If conn has gone, it only reports false.
func (q *Queue) Replace(conn, successor io.Closer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, found := q.take(conn)
	if found {
		q.entries = append(q.entries, entry{conn: successor, addedAt: taken.addedAt}) // no new time, or Add could wait for ever
	}
	return found
}

func (q *Queue) take(conn io.Closer) (taken entry, found bool) {
	at := q.find(conn)
	if at < 0 {
		return entry{}, false
	}
	taken = q.entries[at]
	q.entries = slices.Delete(q.entries, at, at+1)
	return taken, true
}

func (q *Queue) find(conn io.Closer) int {
	return slices.IndexFunc(q.entries, func(e entry) bool { return e.conn == conn })
}
