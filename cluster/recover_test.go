package cluster

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"tally/cluster/internal/store"
	"tally/fsm"
	"tally/internal/reply"
	"tally/snapshot"
)

// formerHistory returns a log in which one member sets an expiring key and counts to 3, and the state after some of it.
func formerHistory(t *testing.T, applied int) ([]*raft.Log, *fsm.Machine) {
	t.Helper()
	proposals := [][]byte{fsm.Registration{Member: fsm.Member{ID: "id", Name: "old", Level: fsm.Level, Boot: 1}, Origin: 7}.Encode()}
	for i, command := range []string{"SET window 1 PXAT 9000", "INCR n", "INCR n", "INCR n"} {
		request := &fsm.Request{Protocol: reply.RESP2}
		request.Add(bytes.Fields([]byte(command)))
		proposals = append(proposals, fsm.Batch{Origin: 7, Sequence: uint64(i + 1), Requests: []*fsm.Request{request}}.Encode())
	}
	var entries []*raft.Log
	machine := fsm.New()
	for i, proposal := range proposals {
		entry := &raft.Log{Index: uint64(i + 1), Term: 1, Data: fsm.Stamp{TimeMs: 1000}.Entry(proposal)}
		entries = append(entries, entry)
		if i < applied {
			_, err := machine.Apply(entry.Index, entry.Data)
			mustRefound(t, err)
		}
	}
	return entries, machine
}

func mustRefound(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantRefounded checks the outcome of restoring or recovering all of formerHistory.
func wantRefounded(t *testing.T, path string, term uint64, got Refounding) store.Identity {
	t.Helper()
	if want := (Refounding{ClockMs: 1000, Keys: 2, Index: 5, Term: term, FormerMembers: []string{"old"}}); !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	r, err := replayDirectory(path)
	mustRefound(t, err)
	dir, machine := r.dir, r.machine
	defer dir.Close()
	values := map[string]string{}
	mustRefound(t, machine.Snapshot().Each(func(r fsm.Record) error {
		if (r.DeadlineMs == 9000) == (string(r.Key) == "window") {
			values[string(r.Key)] = string(r.Value)
		}
		return nil
	}))
	last, _ := dir.Log().LastIndex()
	metas, _ := dir.Snapshots().List()
	if values["n"] != "3" || values["window"] != "1" || len(machine.Members()) != 0 || last != 0 || metas[0].Index != 5 || !dir.Identity().Restored {
		t.Fatalf("values %v, members %v, log to %d, snapshot %+v", values, machine.Members(), last, metas[0])
	}
	return dir.Identity()
}

func TestRecoverKeepsTheSnapshotAndAllOfTheLog(t *testing.T) {
	path := t.TempDir()
	entries, machine := formerHistory(t, 3)
	dir, err := store.Open(path, func(err error) { t.Error(err) }, store.Options{})
	mustRefound(t, err)
	entries[len(entries)-1].Term = 4
	mustRefound(t, dir.Log().StoreLogs(entries))
	sink, err := dir.Snapshots().Create(1, 3, 1, raft.Configuration{}, 1, nil)
	mustRefound(t, err)
	mustRefound(t, errors.Join(machine.Snapshot().WriteMemory(sink), sink.Close()))
	if _, err := Recover(path); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("beside a running node: %v", err)
	}
	mustRefound(t, dir.Close())

	before, _ := os.ReadFile(filepath.Join(path, "log-0000000000"))
	preview, err := PreviewRecover(path)
	mustRefound(t, err)
	if after, err := os.ReadFile(filepath.Join(path, "log-0000000000")); err != nil || !bytes.Equal(before, after) {
		t.Fatalf("the preview changed the log: %v", err)
	}
	got, err := Recover(path)
	mustRefound(t, err)
	if wantRefounded(t, path, 4, got).NodeID == dir.Identity().NodeID || !reflect.DeepEqual(got, preview) {
		t.Fatalf("the ID was kept, or the preview was wrong: %+v", preview)
	}
}

func TestRecoverRefusesADirectoryWithoutData(t *testing.T) {
	empty, unjoined := t.TempDir(), t.TempDir()
	dir, err := store.Open(unjoined, nil, store.Options{})
	mustRefound(t, err)
	mustRefound(t, dir.Close())
	for _, path := range []string{filepath.Join(empty, "missing"), empty, unjoined} {
		if _, err := Recover(path); err == nil {
			t.Errorf("%s was recovered", path)
		}
	}
	if made, _ := os.ReadDir(empty); len(made) > 0 {
		t.Fatalf("made %v", made)
	}
}

func TestRestoreTakesOnlyAWholeBackupIntoAnEmptyDirectory(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	_, machine := formerHistory(t, 5)
	var out bytes.Buffer
	mustRefound(t, machine.Snapshot().Write(&out))
	backup := out.Bytes()
	for at := range backup {
		flipped := bytes.Clone(backup)
		flipped[at] ^= 1
		for _, bad := range [][]byte{flipped, backup[:at]} {
			if _, err := Restore(bytes.NewReader(bad), path); !errors.Is(err, snapshot.ErrDamaged) {
				t.Fatalf("damage at byte %d: %v", at, err)
			}
		}
	}
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("something was written: %v", err)
	}
	got, err := Restore(bytes.NewReader(backup), path)
	mustRefound(t, err)
	if _, err := Restore(bytes.NewReader(backup), path); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Fatalf("a second restore: %v", err)
	}
	wantRefounded(t, path, 0, got)
}
