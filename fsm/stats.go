package fsm

// Stats describes a Machine's state.
type Stats struct {
	Index       uint64 // of the last entry applied
	Level       int    // the cluster's feature level
	ClockMs     int64
	MemoryBytes uint64 // computed from lengths, so the same on every replica
	Databases   [Databases]DatabaseStats
	Scripts     int
	Watches     int
	OnceIDs     int
	SealedKeys  int

	// These count from the start of the process, and are not replicated.
	ExpiredKeys   uint64
	OnceRepeats   uint64
	OnceConflicts uint64
	Panics        uint64
}

// DatabaseStats counts the keys that are alive by the replicated clock.
type DatabaseStats struct {
	Keys     int
	Expiring int // those of Keys that have a deadline
}
