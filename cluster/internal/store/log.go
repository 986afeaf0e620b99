package store

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// logStore is raft's log. It doesn't declare itself a raft.MonotonicLogStore,
// though it has no gaps: raft would then empty it after every snapshot
// received, also of acknowledged entries that follow the snapshot. See rebase.
type logStore struct {
	file   *boltFile
	health *health
	votes  voteStore

	writing      sync.Mutex // held from reading the head to storing its successor
	writingSince atomic.Pointer[time.Time]
	appended     atomic.Int64
	observe      atomic.Pointer[func(time.Duration)]

	mu    sync.Mutex // never held over the disk
	head  head       // changes only once the change is synced
	cache cache
}

// openLog opens the log, reads all of it, and checks it against the node and its snapshot.
func openLog(path, nodeID string, snapshot position, health *health) (*logStore, error) {
	file, err := openBolt(path)
	if err != nil {
		return nil, err
	}
	l := &logStore{file: file, health: health}
	l.votes.log = l
	if err := l.load(nodeID, snapshot); err != nil {
		_ = file.close()
		return nil, err
	}
	return l, nil
}

func (l *logStore) load(nodeID string, snapshot position) error {
	h, err := l.file.head()
	switch {
	case err != nil:
		return err
	case h.Owner != ownerOf(nodeID):
		return errors.New("it belongs to another node")
	case snapshot.Index < h.Snapshot.Index:
		return fmt.Errorf("it needs the snapshot at index %d, which is missing", h.Snapshot.Index)
	}
	for index := h.First; h.holds(index); index++ {
		var entry raft.Log
		if err := l.file.get(index, &entry); err != nil {
			return err
		}
		l.file.chunks.note(&entry)
		l.appended.Add(int64(len(entry.Data)))
	}
	// A crash may have come between storing a snapshot and noting it.
	l.head, err = l.rebase(h, snapshot)
	return err
}

func (l *logStore) current() head {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head
}

func (l *logStore) FirstIndex() (uint64, error) { return l.current().First, nil }
func (l *logStore) LastIndex() (uint64, error)  { return l.current().Last, nil }

func (l *logStore) GetLog(index uint64, entry *raft.Log) error {
	l.mu.Lock()
	h := l.head
	cached := h.holds(index) && l.cache.get(index, entry)
	l.mu.Unlock()
	if cached {
		return nil
	}
	if !h.holds(index) {
		return l.getOutside(h, index, entry)
	}
	err := l.file.get(index, entry)
	if err != nil && !errors.Is(err, errBadPage) { // after which bbolt may hold its locks for good
		// It may have been compacted or replaced between two of its pieces, so look again while nothing changes.
		l.writing.Lock()
		defer l.writing.Unlock()
		if h = l.current(); !h.holds(index) {
			return raft.ErrLogNotFound
		}
		err = l.file.get(index, entry)
	}
	if err != nil {
		_ = l.health.failRead(logFile, err)
		runtime.Goexit()
	}
	return nil
}

// getOutside answers for an index that the log doesn't hold. A follower looks
// in the log for the term of the entry before those it is sent, even if its
// snapshot ends there, and would refuse them for ever; so that one index gets
// a stand-in. No leader sends it: it would first need the entry before, which
// is not there either, and compaction spares the real one.
func (l *logStore) getOutside(h head, index uint64, entry *raft.Log) error {
	if index != h.Snapshot.Index || index < minSeedIndex || l.health.err() != nil {
		return raft.ErrLogNotFound
	}
	*entry = raft.Log{Index: index, Term: h.Snapshot.Term, Type: raft.LogNoop}
	return nil
}

func (l *logStore) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *logStore) StoreLogs(entries []*raft.Log) error {
	start := time.Now()
	err := l.update(entries, func(h *head) error {
		for _, entry := range entries {
			if entry.Index != h.next() {
				return fmt.Errorf("entry %d doesn't continue the log, which goes on at %d", entry.Index, h.next())
			}
			h.Last = entry.Index
			if h.First == 0 {
				h.First = entry.Index
			}
		}
		return nil
	})
	if observe := l.observe.Load(); observe != nil && err == nil {
		(*observe)(time.Since(start))
	}
	return err
}

// FirstEntry returns the entry with which each founder begins its log.
func FirstEntry(configuration raft.Configuration) *raft.Log {
	return &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configuration)}
}

func (l *logStore) bootstrap(configuration raft.Configuration) error {
	return l.update([]*raft.Log{FirstEntry(configuration)}, func(h *head) error {
		if h.next() == 1 {
			h.First, h.Last, h.Term = 1, 1, max(h.Term, 1)
		}
		return nil
	})
}

// DeleteRange drops a prefix that the snapshot covers, or a suffix that it
// doesn't. Either takes effect at once. A suffix stays in the file until it is
// overwritten; a prefix is then swept out in chunks.
func (l *logStore) DeleteRange(from, to uint64) error {
	prefix := false
	err := l.update(nil, func(h *head) error {
		switch prefix = to <= h.Snapshot.Index; {
		case h.Last == 0:
		case prefix && from <= h.First:
			h.First = max(h.First, min(to+1, h.Snapshot.Index))
		case from <= h.Snapshot.Index || to < h.Last:
			return fmt.Errorf("deleting entries %d to %d would leave a gap", from, to)
		case from <= h.First:
			h.First, h.Last = 0, 0
		default:
			h.Last = min(h.Last, from-1)
		}
		return nil
	})
	if err != nil || !prefix {
		return err
	}
	return l.sweep()
}

// adopt notes a snapshot that has just been stored.
func (l *logStore) adopt(snapshot position) error {
	staleTail := false
	err := l.update(nil, func(h *head) error {
		rebased, err := l.rebase(*h, snapshot)
		if err != nil {
			return l.health.failRead(logFile, err)
		}
		staleTail = h.Last >= snapshot.Index && rebased.Last == 0
		*h = rebased
		return nil
	})
	if err == nil && staleTail {
		// Raft keeps the dropped tail's end in memory, and would ask for this snapshot again and again.
		return l.health.fail(errors.New("the leader's snapshot has replaced entries that were never committed; nothing is lost: start the node again"))
	}
	return err
}

// rebase returns h under a new snapshot. The log stays if it agrees with the
// snapshot's last entry. Otherwise it is of no use and may hold entries that
// were never committed, which this node must not hand on as a leader.
func (l *logStore) rebase(h head, snapshot position) (head, error) {
	if snapshot == h.Snapshot {
		return h, nil
	}
	var entry raft.Log
	if h.holds(snapshot.Index) {
		if err := l.file.get(snapshot.Index, &entry); err != nil {
			return h, err
		}
	}
	if h.Snapshot = snapshot; snapshot != (position{entry.Index, entry.Term}) {
		h.First, h.Last = 0, 0
	}
	return h, nil
}

// update stores the head that change makes, with entries. If the head stays as
// it is nothing is written, so a node starts on a full disk.
func (l *logStore) update(entries []*raft.Log, change func(*head) error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	before := l.current()
	h := before
	if err := change(&h); err != nil || h == before {
		return err
	}
	if err := l.write(func() error { return l.file.put(h, entries) }); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.head = h
	l.cache.add(entries)
	for _, entry := range entries {
		l.appended.Add(int64(len(entry.Data)))
	}
	return nil
}

func (l *logStore) write(commit func() error) error {
	if err := l.health.err(); err != nil {
		return err
	}
	start := time.Now()
	l.writingSince.Store(&start)
	err := commit()
	l.writingSince.Store(nil)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errBadPage):
		return l.health.failRead(logFile, err)
	}
	return l.health.failWrite(err)
}
