package store

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/raft"

	"tally/internal/simdisk"
)

// oldDirectory unpacks a directory that release 1 wrote, and returns what it holds.
// Behind its last entry, the file also has a suffix that was deleted.
func oldDirectory(t *testing.T) (*fixture, state) {
	f := &fixture{t: t, path: t.TempDir()}
	if output, err := exec.Command("tar", "xzf", "testdata/release1.tar.gz", "-C", f.path).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	entries := append(testEntries(11, 110, 1), testEntries(111, 120, 2)...)
	return f, state{
		term: 3, voteTerm: 2, votedFor: "candidate", snapshotIndex: 20, snapshotTerm: 1, snapshot: string(stream("state")),
		entries: append(entries, &raft.Log{Index: 121, Term: 2, Extensions: []byte("extra"), Data: bytes.Repeat([]byte("large..."), 8192)}),
	}
}

func TestConversionKeepsAll(t *testing.T) {
	f, want := oldDirectory(t)
	f.reopen().wantState(want)
	f.wantNames("identity", "log", "snapshot", "vote")
	if line := f.files()["identity"]; !bytes.HasPrefix(line, []byte(`{"format":2,`)) {
		t.Fatalf("release 1 would not refuse %s", line)
	}
	f.append(122, 122, 3)
	f.reopen().wantRange(11, 122)
}

// Only raft.db is read from the real disk here: all else happens to a copy on the simulated one.
func TestConversionSurvivesACrashAtEachStep(t *testing.T) {
	old, want := oldDirectory(t)
	files := old.files()
	crashAtEachStep(t, old.path, files, func(f *fixture) (err error) {
		f.Dir, err = Open(f.path, func(error) {}, Options{Disk: f.disk.Attach(), SegmentBytes: 32 << 10})
		return err
	}, func(f *fixture, _ bool) {
		f.wantState(want)
		f.wantNames("identity", "log", "snapshot", "vote")
		f.disk.LosePower()
		f.reopen().wantState(want)
	})
}

func TestConversionWithoutRoomSaysHowMuchItNeeds(t *testing.T) {
	f, want := oldDirectory(t)
	files := f.files()
	f.disk = simdisk.New(1)
	f.disk.SetFiles(f.path, files)
	used := f.disk.UsedBytes()
	f.disk.SetCapacity(used + 50<<10)
	f.wantRefused("and there is 50 KiB", "nothing has been changed")
	needed, err := humanize.ParseBytes(regexp.MustCompile(`needs (.*) of free`).FindStringSubmatch(f.open().Error())[1])
	must(t, err)

	f.disk.SetCapacity(used + int64(needed))
	strikeAt(f.disk, 40, func() { f.disk.SetCapacity(0) }) // another program takes the room meanwhile
	f.wantRefused("no space")

	f.disk.SetCapacity(used + int64(needed))
	f.reopen().wantState(want)
}

func TestConversionFollowsASnapshotThatTheOldLogMissed(t *testing.T) {
	for _, c := range []struct{ index, term, first, last uint64 }{{115, 2, 11, 121}, {115, 3, 0, 0}, {500, 3, 0, 0}} {
		newer := simulated(t)
		must(t, newer.snapshot(c.index, c.term, stream("newer")))
		f, _ := oldDirectory(t)
		f.put("snapshot", newer.files()["snapshot"])
		f.reopen().wantRange(c.first, c.last)
		next := max(c.index, c.last) + 1
		f.append(next, next, 3)
	}
}

func TestOldDirectoryIsReplayedUnchangedAndRecovered(t *testing.T) {
	f, want := oldDirectory(t)
	f.wantUnchangedBy(func() {
		d, err := OpenExisting(f.path)
		must(t, err)
		wantReplayed(t, d, want)
		must(t, d.Close())
	})
	wantRecoverIsAtomic(t, f.path, f.files(), want)
}

func TestDamagedOldDirectoryIsNotConverted(t *testing.T) {
	const seed, pageBytes = 1, 4096
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	onDisk, want := oldDirectory(t)
	files, refused := onDisk.files(), 0
	data := files["raft.db"]
	used := len(bytes.TrimRight(data, "\x00"))
	f := &fixture{t: t, disk: simdisk.New(seed), path: onDisk.path}
	for round := range 400 {
		// Most flips go to the start of a page, where the tree's structure is.
		onDisk.put("raft.db", flipped(data, random.IntN(used/pageBytes)*pageBytes+random.IntN([]int{16, 160, pageBytes}[round%3])))
		f.disk.SetFiles(f.path, files)
		if f.wantSameOrRefused(want, "raft.db") {
			f.wantNames("identity", "raft.db", "snapshot")
			refused++
		}
	}
	if refused < 80 {
		t.Fatalf("only %d flips hit anything", refused)
	}
	onDisk.put("raft.db", data[:used/2])
	onDisk.wantRefused("raft.db", "cut off", remedy)
	onDisk.put("raft.db", nil)
	onDisk.wantRefused("raft.db", "missing", remedy)
	onDisk.put("raft.db", data)
	onDisk.put("snapshot", nil)
	onDisk.wantRefused("snapshot at index 20", remedy)
}
