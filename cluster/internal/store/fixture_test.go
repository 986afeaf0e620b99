package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"tally/snapshot"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is an open directory with the failures that it has reported.
type fixture struct {
	*Dir
	t        testing.TB
	path     string
	failures chan error
}

func newFixture(t testing.TB) *fixture { return openFixture(t, filepath.Join(t.TempDir(), "data")) }

func openFixture(t testing.TB, path string) *fixture {
	t.Helper()
	f := &fixture{t: t, path: path, failures: make(chan error, 8)}
	var err error
	f.Dir, err = Open(path, func(err error) { f.failures <- err }, Options{})
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fixture) reopen() *fixture {
	f.t.Helper()
	must(f.t, f.Close())
	return openFixture(f.t, f.path)
}

func (f *fixture) file(name string) string { return filepath.Join(f.path, name) }

func testEntry(index, term uint64) *raft.Log {
	return &raft.Log{Index: index, Term: term, Data: fmt.Appendf(nil, "command %d of term %d", index, term)}
}

func (f *fixture) append(from, to, term uint64) {
	f.t.Helper()
	var entries []*raft.Log
	for index := from; index <= to; index++ {
		entries = append(entries, testEntry(index, term))
	}
	must(f.t, f.Log().StoreLogs(entries))
}

func (f *fixture) vote(term uint64, candidate string) {
	f.t.Helper()
	must(f.t, f.Stable().SetUint64([]byte(keyTerm), term))
	must(f.t, f.Stable().SetUint64([]byte(keyVoteTerm), term))
	must(f.t, f.Stable().Set([]byte(keyVotedFor), []byte(candidate)))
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
	f.t.Helper()
	sink, err := f.Snapshots().Create(1, index, term, voters("a", "b"), 1, nil)
	must(f.t, err)
	_, err = sink.Write(content)
	must(f.t, err)
	return sink.Close()
}

func (f *fixture) wantRange(first, last uint64) {
	f.t.Helper()
	gotFirst, _ := f.Log().FirstIndex()
	gotLast, _ := f.Log().LastIndex()
	if gotFirst != first || gotLast != last {
		f.t.Fatalf("the log holds %d to %d, want %d to %d", gotFirst, gotLast, first, last)
	}
}

// content describes all that the directory serves.
func (f *fixture) content() string {
	f.t.Helper()
	var out strings.Builder
	h := f.log.current()
	fmt.Fprintf(&out, "%+v %+v\n", f.Identity(), h)
	for index := h.First; h.holds(index); index++ {
		var entry raft.Log
		must(f.t, f.Log().GetLog(index, &entry))
		fmt.Fprintf(&out, "%d %d %v %q %q\n", entry.Index, entry.Term, entry.Type, entry.Data, entry.Extensions)
	}
	metas, _ := f.Snapshots().List()
	for _, listed := range metas {
		meta, reader, err := f.Snapshots().Open(listed.ID)
		must(f.t, err)
		data, err := io.ReadAll(reader)
		must(f.t, errors.Join(err, reader.Close()))
		fmt.Fprintf(&out, "%+v %q\n", *meta, data)
	}
	return out.String()
}

// filled returns a directory with a vote, a snapshot at 20, and entries 11 to 120.
func filled(t testing.TB) *fixture {
	f := newFixture(t)
	f.vote(2, "candidate")
	f.append(1, 110, 1)
	must(t, f.snapshot(20, 1, stream("state")))
	must(t, f.Log().DeleteRange(1, 10))
	for index := uint64(111); index <= 120; index++ {
		f.append(index, index, 2)
	}
	return f
}

func files(t testing.TB, path string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(path)
	must(t, err)
	all := map[string]string{}
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(path, entry.Name()))
		all[entry.Name()] = string(data)
	}
	return all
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

const remedy = "start the node empty with --join, or restore a backup"

// wantRefused checks that Open refuses path with one line and changes nothing.
func wantRefused(t testing.TB, path string, parts ...string) {
	t.Helper()
	before := files(t, path)
	_, err := Open(path, nil, Options{})
	wantLine(t, err, append(parts, path)...)
	if !maps.Equal(before, files(t, path)) {
		t.Fatal("the directory was changed")
	}
}

func (f *fixture) wantFailure(parts ...string) {
	f.t.Helper()
	if len(f.failures) != 1 {
		f.t.Fatalf("%d failures were reported, want 1", len(f.failures))
	}
	wantLine(f.t, <-f.failures, parts...)
}

// returns reports whether call returns, as opposed to ending its goroutine.
func returns(call func()) (returned bool) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
		returned = true
	}()
	<-done
	return returned
}

func overwrite(t testing.TB, path string, offset int, data ...byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt(data, int64(offset))
	must(t, errors.Join(err, file.Close()))
}
