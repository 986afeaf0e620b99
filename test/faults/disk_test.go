//go:build linux

package faults

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

var diskFaults = []fault{
	func(w *world) func() { m := w.victim(); return w.spoil("full disk", m, m.disk.SetFull) },
	func(w *world) func() { m := w.victim(); return w.spoil("failing writes", m, m.disk.FailWrites) },
	func(w *world) func() { return w.stall(w.victim()) },
}

func (w *world) spoil(fault string, m *machine, set func(bool)) (heal func()) {
	w.count(fault, m)
	const excuse = "cannot write to data directory"
	m.excuse = excuse
	set(true)
	return func() {
		m.excuse = excuse // it may be another process by now
		set(false)
	}
}

func (w *world) stall(m *machine) (heal func()) {
	w.count("stalled sync", m)
	m.disk.StallSyncs(true)
	return func() { m.disk.StallSyncs(false) }
}

// A target is a part of a data directory that the node needs.
type target struct {
	name, file string
	// offsets returns where one random byte of it lies. Old pages of the log may hold further copies.
	offsets func(w *world, content []byte) []int
}

var targets = []target{
	{"the identity", "identity", anyByte},
	{"the snapshot", "snapshot", anyByte},
	{"the log", "raft.db", func(w *world, content []byte) []int { return w.inRecord(content, newestEntry) }},
	{"the vote", "raft.db", func(w *world, content []byte) []int { return w.inRecord(content, voteRecord) }},
}

func anyByte(w *world, content []byte) []int { return []int{w.random.IntN(len(content))} }

// voteRecord finds the log's head, which holds term and vote and is stored behind all entries.
func voteRecord(store *raftboltdb.BoltStore) (record raft.Log, err error) {
	last, err := store.LastIndex()
	return record, errors.Join(err, store.GetLog(last, &record))
}

func newestEntry(store *raftboltdb.BoltStore) (newest raft.Log, err error) {
	const keysPerIndex = 4096
	key, err := store.FirstIndex()
	for entry := new(raft.Log); store.GetLog(key, entry) == nil; key, entry = key+keysPerIndex, new(raft.Log) {
		if len(entry.Data) > 0 {
			newest = *entry
		}
	}
	return newest, err
}

func (w *world) inRecord(content []byte, find func(*raftboltdb.BoltStore) (raft.Log, error)) (offsets []int) {
	scratch := filepath.Join(w.t.TempDir(), "raft.db") // the test must not map a file that it serves
	must(w.t, os.WriteFile(scratch, content, 0o600))
	store, err := raftboltdb.NewBoltStore(scratch)
	must(w.t, err)
	defer store.Close()
	record, err := find(store)
	must(w.t, err)
	within := w.random.IntN(len(record.Data))
	for from := 0; ; {
		at := bytes.Index(content[from:], record.Data)
		if at < 0 {
			return offsets
		}
		offsets, from = append(offsets, from+at+within), from+at+len(record.Data)
	}
}

// damage flips a bit in the target or cuts its file off there. The node must refuse to start,
// and come back once it is wiped.
func damage(target target, cut bool) scenario {
	return func(w *world) {
		m := w.victim()
		path := filepath.Join(m.DataDir, target.file)
		w.awaitFile(m, target.file)
		m.Kill()
		content, err := os.ReadFile(path)
		must(w.t, err)
		offsets, bit := target.offsets(w, content), byte(1)<<w.random.IntN(8)
		if cut {
			w.count("cut-off file in "+target.name, m)
			content = content[:offsets[0]]
		} else {
			w.count("flipped bit in "+target.name, m)
			for _, offset := range offsets {
				content[offset] ^= bit
			}
		}
		w.note("at %v", offsets)
		must(w.t, os.WriteFile(path, content, 0o600))
		w.start(m)
		w.expectStop(m.WaitFor(recoveryLimit), target.file)
		m.excuse = target.file
		w.wipe(m)
		w.verify()
	}
}
