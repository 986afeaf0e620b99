package fsm

// Stats describes a Machine's state.
type Stats struct {
	Index          uint64 // of the last entry applied
	Level          int    // the cluster's feature level
	ClockMs        int64
	MemoryBytes    uint64 // computed from lengths, so the same on every replica
	Databases      [Databases]DatabaseStats
	Scripts        int
	Watches        int
	OnceIDs        int
	SealedKeys     int // those with a seal of their own
	SealedPrefixes int
	Users          Users  `json:"-"`
	LastBackup     Backup `json:"-"` // the last good automatic one
	// OnceIDsInMemory counts those of OnceIDs that were stored at level 1, and have not yet moved to the ledger.
	OnceIDsInMemory int
	Journals        int
	JournalRecords  int // those that have not been trimmed

	// These count from the start of the process, and are not replicated.
	ExpiredKeys   uint64
	OnceRepeats   uint64
	OnceConflicts uint64
	Panics        uint64
}

// DatabaseStats counts the keys that are alive by the replicated clock. A key under a sealed prefix is left out
// from when its suspended deadline passes until an entry has looked at it.
type DatabaseStats struct {
	Keys     int
	Expiring int // those of Keys whose deadline is still to come, suspended or not
}

func (m *Machine) stats() Stats {
	space, counters := m.keyspace, m.runner.executor.Counters
	stats := Stats{
		Index: m.index, Level: m.rules.Level(), ClockMs: space.NowMs(), MemoryBytes: space.MemoryBytes(),
		Scripts: m.scripts.Len(), Watches: space.Watches(), Users: m.users, LastBackup: m.lastBackup,
		ExpiredKeys: m.expiredEarlier + space.ExpiredKeys(),
		OnceRepeats: counters.OnceRepeats, OnceConflicts: counters.OnceConflicts, Panics: counters.Panics,
	}
	for number := range stats.Databases {
		db := space.DB(number)
		stats.Databases[number] = DatabaseStats{Keys: db.QuickLen(), Expiring: db.Expiring()}
		stats.OnceIDs += db.OnceIDs()
		stats.OnceIDsInMemory += db.OnceIDsInMemory()
		for _, j := range space.Journals().In(number) {
			stats.Journals++
			stats.JournalRecords += int(j.Length)
		}
		stats.SealedKeys += db.Seals()
		stats.SealedPrefixes += db.CountSealedPrefixes()
	}
	return stats
}
