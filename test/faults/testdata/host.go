package main

import "tally/cluster"

// host makes snapshots, compaction and entries in several pieces frequent.
func host() (cluster.Host, cluster.Sizes) {
	return cluster.Host{}, cluster.Sizes{SnapshotAfterBytes: 192 << 10, AppendBytes: 4 << 10, PieceBytes: 256, SegmentBytes: 64 << 10}
}
