package segments

import "github.com/hashicorp/raft"

const (
	maxCachedEntries = 4096
	// usualCachedBytes holds about a second of full load. The few entries that may be in flight can take more.
	usualCachedBytes, maxCachedBytes = 8 << 20, 32 << 20
	entriesInFlight                  = 32
)

// A cache holds the newest entries, which raft reads back to replicate and apply them.
type cache struct {
	entries []raft.Log // consecutive
	bytes   int
}

func (c *cache) get(index uint64, entry *raft.Log) bool {
	if len(c.entries) == 0 || index < c.entries[0].Index || index-c.entries[0].Index >= uint64(len(c.entries)) {
		return false
	}
	*entry = c.entries[index-c.entries[0].Index]
	return true
}

// add appends entries, and forgets the rest if they don't follow on, as after a deleted suffix.
// It keeps the new ones whatever their size, since they may not be on disk yet.
func (c *cache) add(entries []*raft.Log) {
	for _, entry := range entries {
		if n := len(c.entries); n > 0 && c.entries[n-1].Index+1 != entry.Index {
			*c = cache{}
		}
		c.entries = append(c.entries, *entry)
		c.bytes += entryBytes(entry)
	}
	for len(c.entries) > len(entries) && c.overfull() {
		c.bytes -= entryBytes(&c.entries[0])
		c.entries[0] = raft.Log{}
		c.entries = c.entries[1:]
	}
}

func (c *cache) overfull() bool {
	count := len(c.entries)
	return count > maxCachedEntries || c.bytes > maxCachedBytes || count > entriesInFlight && c.bytes > usualCachedBytes
}

func entryBytes(entry *raft.Log) int { return cap(entry.Data) + cap(entry.Extensions) }
