package store

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestNewDirectoryHasOnlyAnID(t *testing.T) {
	f := openFixture(t, filepath.Join(t.TempDir(), "a", "b"))
	id := f.Identity().NodeID
	if len(id) != 32 || id == newFixture(t).Identity().NodeID || !reflect.DeepEqual(f.reopen().Identity(), Identity{NodeID: id}) {
		t.Fatalf("identity %+v", f.Identity())
	}
	if has, err := raft.HasExistingState(f.Log(), f.Stable(), f.Snapshots()); has || err != nil {
		t.Fatalf("state: %v, %v", has, err)
	}
	if free, err := f.FreeBytes(); free == 0 || err != nil {
		t.Fatalf("free: %d, %v", free, err)
	}
}

func TestReopeningKeepsAllAndWritesNothing(t *testing.T) {
	f := filled(t)
	identity := Identity{NodeID: f.Identity().NodeID, ClusterID: "c", Founders: []string{"a"}, Boot: 3, Refounded: true, Removed: true, Outdated: true, Members: []Member{{"a", "n", "h:1", 3}}}
	must(t, f.SaveIdentity(identity))
	must(t, os.WriteFile(f.file("snapshot-1.tmp"), nil, 0o600))
	want, before := f.content(), files(t, f.path)
	f = f.reopen()
	must(t, f.Stable().SetUint64([]byte(keyTerm), 2)) // as raft does at each start
	if got := f.content(); got != want || !reflect.DeepEqual(f.Identity(), identity) {
		t.Fatalf("got %s\nwant %s", got, want)
	}
	if !maps.Equal(before, files(t, f.path)) {
		t.Fatal("opening changed the directory")
	}
	must(t, f.SaveIdentity(identity))
	wantNames(t, f.path, identityFile, logFile, snapshotFile)
	wantLine(t, f.SaveIdentity(Identity{NodeID: NewID()}), "can't change")
}

func wantNames(t *testing.T, path string, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(files(t, path))); !slices.Equal(got, want) {
		t.Fatalf("the directory holds %q, want %q", got, want)
	}
}

func TestLockedDirectoryIsRefused(t *testing.T) {
	wantRefused(t, newFixture(t).path, "in use")
}

func TestForeignDirectoryIsRefused(t *testing.T) {
	path := t.TempDir()
	must(t, os.Mkdir(filepath.Join(path, "lost+found"), 0o700))
	notes := filepath.Join(path, "notes.tmp")
	must(t, os.WriteFile(notes, nil, 0o600))
	wantRefused(t, path, "not Tally's", "notes.tmp")
	_, err := Open(notes, nil, Options{})
	wantLine(t, err, "not a directory")
	must(t, os.Remove(notes))
	openFixture(t, path)
}

func TestUnwritableDirectoryIsRefused(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	f := filled(t)
	must(t, f.Close())
	for path, mode := range map[string]os.FileMode{f.path: 0o500, f.file(logFile): 0o400} {
		must(t, os.Chmod(path, mode))
		wantRefused(t, f.path, "permission denied", "may read and write")
		must(t, os.Chmod(path, mode|0o200))
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := filled(t)
	must(t, f.Close())
	text := []byte(`{"node_id":["of another type"],"format":2}`)
	must(t, os.WriteFile(f.file(identityFile), append(text, lineEnd(text)...), 0o600))
	wantRefused(t, f.path, "format 2", "newer version")
}

func seed(index uint64, text string) Seed {
	return Seed{Index: index, Write: func(w io.Writer) error {
		_, err := w.Write(stream(text))
		return err
	}}
}

func TestFoundMakesASoleVoterThatJoinersMustCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	must(t, Found(path, seed(0, "restored")))
	wantLine(t, Found(path, seed(0, "again")), "not empty")
	f := openFixture(t, path)
	wantLine(t, Found(path, seed(0, "again")), "in use")
	f.wantRange(0, 0)
	identity := f.Identity()
	metas, _ := f.Snapshots().List()
	if !identity.Refounded || identity.ClusterID == "" || metas[0].Index != 2 || !reflect.DeepEqual(metas[0].Configuration, voters(identity.NodeID)) {
		t.Fatalf("%+v, %+v", identity, metas[0])
	}
}

func TestFailedFoundingChangesNothing(t *testing.T) {
	broken := Seed{Write: func(io.Writer) error { return nil }}
	path := filepath.Join(t.TempDir(), "data")
	wantLine(t, Found(path, broken), "cut off")
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the directory was left: %v", err)
	}
	f := filled(t)
	before := files(t, f.path)
	wantLine(t, f.Refound(broken), "cut off")
	if !maps.Equal(before, files(t, f.path)) {
		t.Fatal("the directory was changed")
	}
}

func TestReplayThenRefound(t *testing.T) {
	f := filled(t)
	must(t, f.Log().StoreLog(&raft.Log{Index: 121, Term: 2, Type: raft.LogNoop}))
	var state []byte
	var applied []uint64
	last, _, err := f.Replay(
		func(r io.Reader) (err error) { state, err = io.ReadAll(r); return err },
		func(index uint64, _ []byte) error { applied = append(applied, index); return nil })
	must(t, err)
	if !bytes.Equal(state, stream("state")) || len(applied) != 100 || applied[0] != 21 || last != 121 {
		t.Fatalf("state %q, entries %v, last %d", state, applied, last)
	}
	must(t, f.Refound(seed(last, "recovered")))
	after := f.reopen()
	after.append(122, 122, 2)
	if after.Identity().NodeID == f.Identity().NodeID {
		t.Fatal("the ID was kept")
	}
	wantNames(t, f.path, identityFile, logFile, snapshotFile)
}
