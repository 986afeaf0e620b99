package keyspace

const (
	// Fewer keys stay in the CPU's caches anyway.
	minPrefetchedKeys = 1 << 18
	// More would push each other out again.
	maxExpectedNames     = 2048
	maxExpectedNameBytes = 256
)

// WantsHints reports whether Expect is worth calling.
func (db *DB) WantsHints() bool {
	return db.keys.table.Len() >= minPrefetchedKeys && len(db.expected) < maxExpectedNames
}

// Expect hints that a key will soon be looked up. A wrong hint costs only time.
func (db *DB) Expect(name []byte) {
	if len(name) <= maxExpectedNameBytes {
		db.expected = append(db.expected, db.space.code(name))
	}
}

// Prefetch draws the expected keys into the CPU's caches, which is quicker for many at once, and forgets the hints.
func (k *Keyspace) Prefetch() {
	for i := range k.databases {
		db := &k.databases[i]
		db.keys.table.Prefetch(db.expected)
		db.expected = db.expected[:0]
	}
}
