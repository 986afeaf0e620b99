package segments

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// DeleteRange drops a prefix that the snapshot covers, or a suffix that it
// doesn't. A prefix spares the snapshot's last entry, and doesn't hold up appends.
func (l *Log) DeleteRange(from, to uint64) error {
	if err := l.folder.BeginWrite(); err != nil {
		return err
	}
	compacted, err := l.delete(from, to)
	l.folder.EndWrite()
	if compacted {
		return l.compact()
	}
	return err
}

// delete needs the turn to write, under which the log's bounds and snapshot stand still.
func (l *Log) delete(from, to uint64) (compacted bool, err error) {
	first, last := l.bounds()
	switch {
	case last == 0 || from > last || to < first:
		return false, nil
	case to <= l.snapshot && from <= first:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.first = min(to+1, l.snapshot)
		l.locations = l.locations[l.first-first:]
		return l.first > first, nil
	case from <= l.snapshot || to < last:
		return false, fmt.Errorf("deleting entries %d to %d would leave a gap", from, to)
	}
	a, err := l.prepare(from, nil)
	if err != nil {
		return false, err
	}
	return false, l.commit(a)
}

// Adopt tells the log of a snapshot that has just been stored. The log stays if
// it agrees with the snapshot's last entry. Otherwise it is of no use and may
// hold entries that were never committed, which this node must not hand on as a leader.
func (l *Log) Adopt(snapshotIndex, snapshotTerm uint64) error {
	if err := l.folder.BeginWrite(); err != nil {
		return err
	}
	err := l.rebase(snapshotIndex, snapshotTerm)
	l.folder.EndWrite()
	if err != nil {
		return err
	}
	return l.compact()
}

// rebase is Adopt in memory.
func (l *Log) rebase(snapshotIndex, snapshotTerm uint64) error {
	if snapshotIndex == l.snapshot {
		return nil
	}
	var entry raft.Log
	err := l.GetLog(snapshotIndex, &entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.snapshot = snapshotIndex; err != nil || entry.Term != snapshotTerm {
		l.first, l.restart, l.locations, l.cache = snapshotIndex+1, snapshotIndex+1, nil, cache{}
		l.end = l.segmentsFor(max(l.end, l.tornEnd)) * l.perSegment
		l.synced = l.end
	}
	return nil
}
