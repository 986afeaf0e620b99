// Package ledger is the seam between the state machine and the part of its state that may outgrow memory:
// an ordered map of bytes. A node keeps it on disk, and tests and tools can keep it in memory.
package ledger

// A Reader looks keys up. An error means that the storage is damaged or has failed, never that a key is missing.
type Reader interface {
	// Get gives a value that is not to be changed. It is valid until the next write.
	Get(key []byte) (value []byte, found bool, err error)
	// Ascend visits the keys from from up to but not including to, until visit has had enough.
	// What visit is given is valid until it returns, and it must not write.
	Ascend(from, to []byte, visit func(key, value []byte) (more bool)) error
	// Descend visits the same keys, the greatest first.
	Descend(from, to []byte, visit func(key, value []byte) (more bool)) error
}

// A Store is a ledger that one goroutine at a time reads and writes. Its reads see its writes at once, and
// its writes copy their arguments. Nothing is durable: the Raft log is the write-ahead log.
type Store interface {
	Reader
	Set(key, value []byte)
	Delete(key []byte)
	// DeleteRange deletes the keys from from up to but not including to.
	DeleteRange(from, to []byte)
	// Commit ends a log entry's writes, and reports whether any of them failed.
	Commit() error
	// View freezes the ledger between two entries, in a time that does not depend on its size.
	View() View
}

// A View is a ledger that never changes. It is safe for concurrent use, and holds storage until it is closed.
type View interface {
	Reader
	Close()
}
