package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"tally/internal/simdisk"
	"tally/snapshot"
)

const (
	testSegmentBytes = 2048
	remedy           = "start the node empty with --join, or restore a backup"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a directory with the failures that it has reported.
type fixture struct {
	*Dir
	t        testing.TB
	disk     *simdisk.Disk // nil for the real one
	path     string
	failures chan error
}

// simulated returns a new, open directory on a simulated disk.
func simulated(t testing.TB) *fixture {
	return (&fixture{t: t, disk: simdisk.New(1), path: "data"}).reopen()
}

// onRealDisk returns a new, open directory.
func onRealDisk(t testing.TB) *fixture {
	return (&fixture{t: t, path: filepath.Join(t.TempDir(), "a", "data")}).reopen()
}

func (f *fixture) open() error {
	f.close()
	options, failures := Options{SegmentBytes: testSegmentBytes}, make(chan error, 8)
	if f.disk != nil {
		options.Disk = f.disk.Attach()
	}
	dir, err := Open(f.path, func(err error) { failures <- err }, options)
	if f.Dir, f.failures = dir, failures; err == nil {
		f.t.Cleanup(func() { _ = dir.Close() })
	}
	return err
}

func (f *fixture) close() *fixture {
	if f.Dir != nil {
		must(f.t, f.Close())
	}
	return f
}

func (f *fixture) reopen() *fixture {
	f.t.Helper()
	must(f.t, f.open())
	return f
}

func (f *fixture) files() map[string][]byte {
	if f.disk != nil {
		return f.disk.Files(f.path)
	}
	entries, err := os.ReadDir(f.path)
	must(f.t, err)
	all := map[string][]byte{}
	for _, entry := range entries {
		all[entry.Name()], _ = os.ReadFile(filepath.Join(f.path, entry.Name()))
	}
	return all
}

// put replaces one file of a closed directory; nil removes it.
func (f *fixture) put(name string, data []byte) {
	if f.disk != nil {
		files := f.files()
		if files[name] = data; data == nil {
			delete(files, name)
		}
		f.disk.SetFiles(f.path, files)
	} else if path := filepath.Join(f.path, name); data == nil {
		must(f.t, os.Remove(path))
	} else {
		must(f.t, os.WriteFile(path, data, 0o600))
	}
}

func (f *fixture) names() []string { return slices.Sorted(maps.Keys(f.files())) }

func isSegment(name string) bool { return strings.HasPrefix(name, "log-") }

func (f *fixture) segments() []string {
	return slices.DeleteFunc(f.names(), func(name string) bool { return !isSegment(name) })
}

// wantNames checks the files other than segments.
func (f *fixture) wantNames(want ...string) {
	f.t.Helper()
	if got := slices.DeleteFunc(f.names(), isSegment); !slices.Equal(got, want) {
		f.t.Fatalf("the directory holds %q, want %q", got, want)
	}
}

func (f *fixture) wantUnchangedBy(do func()) {
	f.t.Helper()
	before := f.files()
	if do(); !maps.EqualFunc(before, f.files(), bytes.Equal) {
		f.t.Fatal("the directory was changed")
	}
}

func testEntries(from, to, term uint64) (entries []*raft.Log) {
	for index := from; index <= to; index++ {
		entries = append(entries, &raft.Log{Index: index, Term: term, Data: fmt.Appendf(nil, "command %d of term %d", index, term)})
	}
	return entries
}

func (f *fixture) append(from, to, term uint64) {
	f.t.Helper()
	must(f.t, f.log.StoreLogs(testEntries(from, to, term)))
}

func (f *fixture) setTerm(term uint64) error { return f.votes.SetUint64([]byte("CurrentTerm"), term) }

func (f *fixture) vote(term uint64, candidate string) error {
	return errors.Join(f.votes.SetUint64([]byte("LastVoteTerm"), term), f.votes.Set([]byte("LastVoteCand"), []byte(candidate)))
}

func stream(text string) []byte {
	var out bytes.Buffer
	w := snapshot.NewWriter(&out)
	_ = w.Add([]byte(text))
	_ = w.Close()
	return out.Bytes()
}

func voters(ids ...string) (c raft.Configuration) {
	for _, id := range ids {
		c.Servers = append(c.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	return c
}

func (f *fixture) snapshot(index, term uint64, content []byte) error {
	sink, err := f.Snapshots().Create(1, index, term, voters("a", "b"), 1, nil)
	if err != nil {
		return err
	}
	_, _ = sink.Write(content) // Close repeats the error
	return sink.Close()
}

func (f *fixture) wantRange(first, last uint64) {
	f.t.Helper()
	gotFirst, _ := f.log.FirstIndex()
	gotLast, _ := f.log.LastIndex()
	if gotFirst != first || gotLast != last {
		f.t.Fatalf("the log holds %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
}

// state reads all that the directory serves.
func (f *fixture) state() (s state) {
	f.t.Helper()
	s.term, _ = f.votes.GetUint64([]byte("CurrentTerm"))
	s.voteTerm, _ = f.votes.GetUint64([]byte("LastVoteTerm"))
	votedFor, _ := f.votes.Get([]byte("LastVoteCand"))
	s.votedFor, s.boot, s.snapshotIndex, s.snapshotTerm = string(votedFor), f.Identity().Boot, f.SnapshotIndex(), f.SnapshotTerm()
	first, _ := f.log.FirstIndex()
	last, _ := f.log.LastIndex()
	for index := max(first, 1); index <= last; index++ {
		entry := new(raft.Log)
		must(f.t, f.log.GetLog(index, entry))
		s.entries = append(s.entries, entry)
	}
	for _, index := range []uint64{first - 1, last + 1} {
		if err := f.log.GetLog(index, new(raft.Log)); err != raft.ErrLogNotFound { //nolint:errorlint // raft compares with ==
			f.t.Fatalf("entry %d, outside %d to %d: %v", index, first, last, err)
		}
	}
	metas, _ := f.Snapshots().List()
	for _, listed := range metas {
		_, reader, err := f.Snapshots().Open(listed.ID)
		must(f.t, err)
		data, err := io.ReadAll(reader)
		must(f.t, errors.Join(err, reader.Close()))
		s.snapshot = string(data)
	}
	return s
}

func (f *fixture) wantState(want state) {
	f.t.Helper()
	if got := f.state(); !got.equals(want) {
		f.t.Fatalf("got %v\nwant %v", got, want)
	}
}

// fill gives the directory a vote, a snapshot at 20, and entries 11 to 120.
func (f *fixture) fill() *fixture {
	must(f.t, errors.Join(f.setTerm(2), f.vote(2, "candidate")))
	f.append(1, 110, 1)
	must(f.t, errors.Join(f.snapshot(20, 1, stream("state")), f.log.DeleteRange(1, 10)))
	for index := uint64(111); index <= 120; index += 2 {
		f.append(index, index+1, 2)
	}
	return f.reopen()
}

func wantLine(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || strings.Contains(err.Error(), "\n") {
		t.Fatalf("want one line with %q, got %v", parts, err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("%q lacks %q", err, part)
		}
	}
}

// wantRefused checks that Open refuses the directory with one line and changes nothing.
func (f *fixture) wantRefused(parts ...string) {
	f.t.Helper()
	f.wantUnchangedBy(func() { f.t.Helper(); wantLine(f.t, f.open(), append(parts, f.path)...) })
}

// wantSameOrRefused checks that the directory is refused as damaged, or else serves what it did.
func (f *fixture) wantSameOrRefused(want state, name string) (refused bool) {
	f.t.Helper()
	if err := f.open(); err != nil {
		wantLine(f.t, err, "is damaged: "+name, remedy)
		return true
	}
	f.wantState(want)
	f.close()
	return false
}

func (f *fixture) wantFailure(parts ...string) {
	f.t.Helper()
	if len(f.failures) != 1 {
		f.t.Fatalf("%d failures were reported, want 1", len(f.failures))
	}
	wantLine(f.t, <-f.failures, parts...)
}
