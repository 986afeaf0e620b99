// Package acl holds the users of Redis's access control lists: their passwords, key patterns and command rules.
// It knows nothing of the command table.
package acl

import (
	"slices"
	"strings"
)

// Categories is a set of Redis's command categories.
type Categories uint32

// The categories, in Redis's order. Tally has no command in Geo.
const (
	Keyspace Categories = 1 << iota
	Reads
	Writes
	Set
	SortedSet
	List
	Hash
	String
	Bitmap
	HyperLogLog
	Geo
	Stream
	PubSub
	Admin
	Fast
	Slow
	Blocking
	Dangerous
	Connection
	Transaction
	Scripting

	EveryCategory Categories = 1<<iota - 1
)

var categoryNames = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "bitmap", "hyperloglog", "geo", "stream",
	"pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction", "scripting",
}

// Category finds a category by its name in any letter case. It gives the empty set for an unknown name.
func Category(name string) Categories {
	if at := slices.Index(categoryNames, strings.ToLower(name)); at >= 0 {
		return 1 << at
	}
	return 0
}

// Names lists the categories, each without its @.
func (c Categories) Names() (names []string) {
	for bit, name := range categoryNames {
		if c&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}
