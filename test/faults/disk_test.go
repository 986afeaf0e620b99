//go:build linux

package faults

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
)

const sectorBytes = 512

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
	name, pattern string
	// offsets returns where one random byte of it lies, or nothing if this file doesn't hold it.
	offsets func(w *world, content []byte) []int
}

var targets = []target{
	{"the identity", "identity", anyByte},
	{"the snapshot", "snapshot", anyByte},
	{"the list of segments", "log", anyByte},
	{"the log", "log-*", inNewestSector},
	{"the vote", "vote", inVoteRecord},
}

func anyByte(w *world, content []byte) []int { return []int{w.random.IntN(len(content))} }

// inNewestSector aims at the damage that is hardest to tell from a torn write.
func inNewestSector(w *world, content []byte) []int {
	written := len(bytes.TrimRight(content, "\x00"))
	if written == 0 {
		return nil
	}
	return []int{(written-1)/sectorBytes*sectorBytes + w.random.IntN(sectorBytes)}
}

// inVoteRecord finds the byte in each copy of the record, since old pages hold stale ones.
func inVoteRecord(w *world, content []byte) (offsets []int) {
	const start, leastBytes = `{"owner":`, 40
	within := w.random.IntN(leastBytes)
	for from := 0; ; {
		at := bytes.Index(content[from:], []byte(start))
		if at < 0 {
			return offsets
		}
		offsets, from = append(offsets, from+at+within), from+at+len(start)
	}
}

// killHolding kills a node while it holds the target, and returns the last file that has it.
// That may take another try, because the log is empty just after the install of a snapshot.
func (w *world) killHolding(m *machine, target target) (path string, content []byte, offsets []int) {
	for range 3 {
		w.awaitFile(m, target.pattern)
		m.Kill()
		paths, _ := filepath.Glob(filepath.Join(m.DataDir, target.pattern))
		for _, path := range slices.Backward(paths) {
			content, err := os.ReadFile(path)
			must(w.t, err)
			if offsets := target.offsets(w, content); offsets != nil {
				return path, content, offsets
			}
		}
		w.start(m)
		w.verify()
	}
	w.t.Fatalf("%s is in none of the files of %s", target.name, m.Name)
	return "", nil, nil
}

// damage flips a bit in the target or cuts its file off there. The node must refuse to start,
// and come back once it is wiped.
func damage(target target, cut bool) scenario {
	return func(w *world) {
		m := w.victim()
		path, content, offsets := w.killHolding(m, target)
		file, bit := filepath.Base(path), byte(1)<<w.random.IntN(8)
		if cut {
			w.count("cut-off file in "+target.name, m)
			content = content[:offsets[0]]
		} else {
			w.count("flipped bit in "+target.name, m)
			for _, offset := range offsets {
				content[offset] ^= bit
			}
		}
		w.note("in %s at %v", file, offsets)
		must(w.t, os.WriteFile(path, content, 0o600))
		w.start(m)
		w.expectStop(m.WaitFor(recoveryLimit), file)
		m.excuse = file
		w.wipe(m)
		w.verify()
	}
}
