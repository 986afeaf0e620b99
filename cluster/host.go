package cluster

import (
	"cmp"
	"log/slog"
	"time"

	"tally/cluster/internal/consensus"
	"tally/internal/disk"
	"tally/internal/network"
)

// Host is the machine on which a node runs. A zero field means the real one.
type Host struct {
	Network Network
	Disk    Disk
	WallMs  func() int64 // the wall clock, in Unix milliseconds
}

// Network opens the sockets that connect a node to other nodes.
type Network = network.Network

// Disk holds the data directory.
type Disk = disk.Disk

// Sizes are a node's thresholds. None of them weakens a promise: tests make them small, so that
// what is rare happens all the time. A zero field means the default.
type Sizes struct {
	SnapshotAfterBytes int64 // the least growth of the log that calls for a snapshot
	TrailingEntries    int64 // that a compaction keeps, so that a follower just behind needs no snapshot
	AppendBytes        int64 // of the entries in one request to a follower
	PieceBytes         int64 // a larger entry travels in pieces
	SegmentBytes       int64 // of one file of the log
	DiskHeadroomBytes  int64 // the room that the disk reserve keeps for entries on their way
	MemtableBytes      int64 // of the writes to the ledger that gather in memory; its cache and its tables grow with it
}

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Host.Network == nil {
		c.Host.Network = network.System{}
	}
	if c.Host.WallMs == nil {
		c.Host.WallMs = func() int64 { return time.Now().UnixMilli() }
	}
	s := &c.Sizes
	s.SnapshotAfterBytes, s.DiskHeadroomBytes = cmp.Or(s.SnapshotAfterBytes, 16<<20), cmp.Or(s.DiskHeadroomBytes, 32<<20)
	s.AppendBytes, s.PieceBytes = cmp.Or(s.AppendBytes, 4<<20), cmp.Or(s.PieceBytes, 256<<10)
	s.TrailingEntries = cmp.Or(s.TrailingEntries, consensus.DefaultTrailingEntries)
	return c
}
