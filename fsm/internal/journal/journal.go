// Package journal keeps the records of changes to keys. A journal's description is in memory, and its records
// are in the ledger.
package journal

// Journal describes one journal. A copy stays as it is, and so describes a view of the ledger that was taken with it.
type Journal struct {
	DB           int
	Name, Prefix []byte
	KeepSeconds  int64 // 0 for ever
	SinceMs      int64 // the earliest time that it covers; never falls
	Length       uint64

	// The records that are kept come after Trimmed, and none comes after Last. Neither ever falls.
	// Trimmed starts at the journal's making, and a later record always comes after Last.
	Trimmed, Last ID
	Gaps          []Gap // the oldest first; replaced, never changed

	code     func(key []byte) uint64 // a seeded hash, by which the index knows a key
	number   uint16                  // in the ledger's keys
	written  uint64                  // counts all its records, trimmed or not
	oldestMs int64                   // the time of the first record that is kept, if any is
	// interrupted says that a new cluster has taken the journal over, and has yet to learn at what time.
	interrupted bool

	sweep sweep // not replicated
}

// A Gap is a time whose records, if there were any, were lost in a restore or a recovery.
// They came after After. No record of this cluster lies in between, or at Until.
type Gap struct {
	After, Until ID
	FromMs       int64 // the clock of the state that survived; a quiet journal's last record may be far older
}

// Follow tells a reader that has seen all up to an ID how far it can read on without missing a record.
// If records that came next are gone, lost is true, and id is the first ID from which it can follow again.
func (j *Journal) Follow(seen ID) (id ID, lost bool) {
	if seen == (ID{}) {
		seen = j.oldestPlace()
	}
	if seen.Before(j.Trimmed) {
		return j.Trimmed, true
	}
	for _, gap := range j.Gaps {
		if seen.Before(gap.After) {
			return gap.After, false
		}
		if seen.Before(gap.Until) {
			return gap.Until, true
		}
	}
	return j.Last, false
}

// oldestPlace is an ID before the oldest record that is kept, with no gap in between.
func (j *Journal) oldestPlace() ID {
	place := j.Trimmed
	for _, gap := range j.Gaps {
		if !place.Before(gap.After) {
			place = later(place, gap.Until)
		}
	}
	return place
}
