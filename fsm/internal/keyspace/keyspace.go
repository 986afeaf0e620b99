// Package keyspace stores the databases. Expiry, watches, seals, undo, journals and the accounting of memory happen
// here, so that no command can forget them.
//
// What has expired is hidden at once and collected a little at a time. Until then it is part of the
// replicated state: it counts as memory, and it is in snapshots.
package keyspace

import (
	"encoding/binary"

	"github.com/dchest/siphash"

	"tally/fsm/internal/journal"
	"tally/fsm/internal/receipts"
	"tally/fsm/internal/table"
	"tally/internal/ledger"
)

// Databases is the number of databases.
const Databases = 16

// Never is the deadline of what does not expire. Anything else is alive up to and including its deadline.
const Never int64 = 0

// A name's code is the top 53 bits of its seeded hash, so that a SCAN cursor survives a trip through a
// double. The bits below are zero, and indexes put them to use.
const spareBits = 11

// Seed keys the hash that orders names, so that clients cannot choose names that collide.
type Seed [16]byte

// Keyspace is all databases and the watches on them. Only one goroutine may use it at a time.
type Keyspace struct {
	seed       Seed
	nowMs      int64
	generation table.Generation // rises with each Freeze
	databases  [Databases]DB
	watches    watches
	ledger     *ledger.Guard
	journals   journal.Set

	// The rest is not replicated.
	log            changeLog
	scribe         scribe
	changes        uint64
	expiredKeys    uint64
	earliestSeenMs int64
}

// New gives an empty keyspace, with its ledger in memory.
func New() *Keyspace {
	k := &Keyspace{watches: newWatches(), ledger: ledger.NewGuard(ledger.NewMemory())}
	for number := range k.databases {
		k.databases[number] = DB{space: k, number: number, receipts: receipts.NewSet(number)}
	}
	return k
}

// SetSeed may be called only while the keyspace is empty.
func (k *Keyspace) SetSeed(seed Seed) { k.seed = seed }

// SetLedger may be called only before the ledger is used.
func (k *Keyspace) SetLedger(guard *ledger.Guard) { k.ledger = guard }

// Ledger is the part of the state that may outgrow memory.
func (k *Keyspace) Ledger() *ledger.Guard { return k.ledger }

// DB gives a database by its number.
func (k *Keyspace) DB(number int) *DB { return &k.databases[number] }

// NowMs is the replicated clock.
func (k *Keyspace) NowMs() int64 { return k.nowMs }

// Advance moves the clock, but never backward, and trims the journals by it.
func (k *Keyspace) Advance(nowMs int64) {
	wasMs := k.nowMs
	k.nowMs = max(wasMs, nowMs)
	k.journals.Advance(k.ledger, wasMs, k.nowMs)
}

// Changes rises with every write. Collecting what has expired is not a write.
func (k *Keyspace) Changes() uint64 { return k.changes }

// ExpiredKeys counts the dead keys that this keyspace has dropped.
func (k *Keyspace) ExpiredKeys() uint64 { return k.expiredKeys }

// Digest is a 128-bit hash under the replicated seed.
func (k *Keyspace) Digest(text []byte) (digest [16]byte) {
	k0, k1 := k.seed.halves()
	low, high := siphash.Hash128(k0, k1, text)
	binary.LittleEndian.PutUint64(digest[:8], low)
	binary.LittleEndian.PutUint64(digest[8:], high)
	return digest
}

// MemoryBytes estimates the memory that the data takes, from lengths alone.
func (k *Keyspace) MemoryBytes() uint64 {
	var total int64
	for i := range k.databases {
		total += k.databases[i].memoryBytes()
	}
	return uint64(total)
}

// NextDeadline is the earliest deadline of anything that has not been collected.
func (k *Keyspace) NextDeadline() int64 {
	next := k.journals.NextDeadline()
	for i := range k.databases {
		next = earlier(next, k.databases[i].nextDeadline())
	}
	return next
}

// Collect drops dead keys, fields, seals and IDs, and passes over suspended ones: at most limit in all.
// Their journal records count too. It sweeps as many records that were trimmed.
func (k *Keyspace) Collect(limit int) {
	k.journals.Sweep(k.ledger, k.nowMs, limit)
	k.scribe.writtenBytes = 0
	for i := range k.databases {
		for limit > 0 && k.databases[i].collectOne() {
			limit -= 1 + int(k.scribe.writtenBytes/journalRecordOverheadBytes)
			k.scribe.writtenBytes = 0
		}
	}
}

// Observe calls read, and gives the earliest deadline that could change what it saw.
func (k *Keyspace) Observe(read func()) (earliestMs int64) {
	k.earliestSeenMs = Never
	read()
	return k.earliestSeenMs
}

// Passed reports whether what has this deadline is dead at nowMs.
func Passed(deadlineMs, nowMs int64) bool { return deadlineMs != Never && deadlineMs < nowMs }

func (k *Keyspace) passed(deadlineMs int64) bool { return Passed(deadlineMs, k.nowMs) }

func (k *Keyspace) see(deadlineMs int64) { k.earliestSeenMs = earlier(k.earliestSeenMs, deadlineMs) }

func (k *Keyspace) code(name []byte) uint64 { return k.seed.code(name) }

func (s *Seed) code(name []byte) uint64 {
	k0, k1 := s.halves()
	return siphash.Hash(k0, k1, name) >> spareBits << spareBits
}

func (s *Seed) halves() (k0, k1 uint64) {
	return binary.LittleEndian.Uint64(s[:8]), binary.LittleEndian.Uint64(s[8:])
}

func earlier(aMs, bMs int64) int64 {
	if aMs == Never || bMs != Never && bMs < aMs {
		return bMs
	}
	return aMs
}
