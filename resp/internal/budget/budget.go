// Package budget counts the memory that all connections of a node hold for one purpose.
package budget

import (
	"sync/atomic"
	"time"
)

// Patience is how long a client may hold memory without making progress while others go short.
const Patience = time.Second

// A shortage is remembered long enough for every holder, which looks once per Patience, to see it.
const shortageMemory = 2 * Patience

// Pool is a number of bytes that connections share. It is safe for concurrent use.
type Pool struct {
	limitBytes int64
	usedBytes  atomic.Int64
	shortAt    atomic.Pointer[time.Time] // when somebody last went short
}

// NewPool returns an unused pool.
func NewPool(limitBytes int) *Pool { return &Pool{limitBytes: int64(limitBytes)} }

// UsedBytes is the sum of what the holders have taken.
func (p *Pool) UsedBytes() int { return int(p.usedBytes.Load()) }

// Add counts memory that exists already, even past the limit. A negative number gives memory back.
func (p *Pool) Add(bytes int) { p.usedBytes.Add(int64(bytes)) }

// Tight reports whether more than half of the pool is in use.
func (p *Pool) Tight() bool { return p.usedBytes.Load() > p.limitBytes/2 }

// NoteShortage records that somebody had to wait or go without.
func (p *Pool) NoteShortage() {
	now := time.Now()
	p.shortAt.Store(&now)
}

// Contended reports whether somebody went short a moment ago. Stalled holders then give way.
func (p *Pool) Contended() bool {
	at := p.shortAt.Load()
	return at != nil && time.Since(*at) < shortageMemory
}

// Lease is one holder's share of a pool. It belongs to one goroutine.
type Lease struct {
	pool       *Pool
	freeBytes  int // not counted, so that small commands work however full the pool is
	takenBytes int
}

// Lease returns an empty share whose first freeBytes are not counted.
func (p *Pool) Lease(freeBytes int) Lease { return Lease{pool: p, freeBytes: freeBytes} }

// Resize makes the lease cover that many bytes. If the pool is short it changes nothing and reports false.
func (l *Lease) Resize(bytes int) bool {
	growth := max(bytes-l.freeBytes, 0) - l.takenBytes
	if growth == 0 {
		return true
	}
	if l.pool.usedBytes.Add(int64(growth)) > l.pool.limitBytes && growth > 0 {
		l.pool.Add(-growth)
		l.pool.NoteShortage()
		return false
	}
	l.takenBytes += growth
	return true
}

// Held reports whether the lease takes anything from the pool.
func (l *Lease) Held() bool { return l.takenBytes > 0 }
