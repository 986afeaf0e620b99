package store

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"tally/internal/disk"
	"tally/snapshot"
)

func flipped(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[at] ^= 1 << (at % 8)
	return data
}

func TestEveryFlippedByteIsRefused(t *testing.T) {
	f := simulated(t).fill().close()
	files := f.files()
	delete(files, "vote") // whose form is the disk's business
	for name, data := range files {
		for at := range data {
			f.put(name, flipped(data, at))
			wantLine(t, f.open(), "is damaged: "+name+":", remedy)
		}
		f.put(name, data)
	}
}

func TestEveryMissingOrCutFileIsRefused(t *testing.T) {
	f := simulated(t).fill().close()
	if len(f.segments()) < 3 {
		t.Fatalf("%q are not a first, a middle and a last segment", f.segments())
	}
	for name, data := range f.files() {
		f.put(name, nil)
		f.wantRefused(name, "missing", remedy)
		for size := range data {
			if !isSegment(name) || size%(disk.SectorBytes/2) == 0 {
				f.put(name, data[:size])
				wantLine(t, f.open(), "is damaged: "+name+":", remedy)
			}
		}
		f.put(name, data)
	}
}

func TestZeroedSectorIsRefusedUnlessInTheLastAppend(t *testing.T) {
	f := simulated(t).fill().close()
	dropped := 0
	for _, name := range f.segments() {
		data := f.files()[name]
		for at := 0; at < len(data) && bytes.Count(data[at:], []byte{0}) < len(data)-at; at += disk.SectorBytes {
			zeroed := slices.Clone(data)
			clear(zeroed[at:][:disk.SectorBytes])
			f.put(name, zeroed)
			if err := f.open(); err != nil {
				wantLine(t, err, "is damaged: log-", "zeros", remedy)
			} else {
				f.wantRange(11, 118)
				dropped++
			}
			f.close().put(name, data)
		}
	}
	if dropped > 1 {
		t.Fatalf("%d sectors passed as torn", dropped)
	}
}

func TestWhollyZeroedEndIsRefusedUpToTheManifest(t *testing.T) {
	f := simulated(t).fill()
	must(t, f.snapshot(21, 1, stream("state")))
	for _, name := range f.close().segments()[1:] {
		f.put(name, make([]byte, testSegmentBytes))
	}
	f.wantRefused("zeros", remedy)
}

func TestFilesOutOfPlaceAreRefused(t *testing.T) {
	other := simulated(t).fill().close().files()
	for name, cause := range map[string]string{"log": "another node", "vote": "another node", "log-0000000001": "checksum"} {
		f := simulated(t).fill().close()
		f.put(name, other[name])
		f.wantRefused(name, cause, remedy)
	}
	f := simulated(t).fill().close()
	f.put("log-0000000001", f.files()["log-0000000000"])
	f.wantRefused("log-0000000001", remedy)

	f = simulated(t).fill()
	older := f.files()["snapshot"]
	must(t, f.snapshot(100, 1, stream("later")))
	f.close().put("snapshot", older)
	f.wantRefused("snapshot at index 100", remedy)
}

func TestFlippedBitInTheVoteIsRefusedOrHarmless(t *testing.T) {
	const seed, pageBytes = 1, 4096
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	f := onRealDisk(t).fill()
	want := f.state()
	data, refused := f.close().files()["vote"], 0
	for range 300 {
		// Only the start of a page is in use.
		f.put("vote", flipped(data, random.IntN(len(data)/pageBytes)*pageBytes+random.IntN(32<<random.IntN(4))))
		if f.wantSameOrRefused(want, "vote") {
			refused++
		} else {
			must(t, f.reopen().setTerm(9))
			if got := f.reopen().state(); got.term != 9 || got.votedFor != want.votedFor {
				t.Fatalf("a later write left %v", got)
			}
			f.close()
		}
	}
	if refused < 50 {
		t.Fatalf("only %d flips hit anything", refused)
	}
	for size := len(data); size >= 0; size -= pageBytes / 2 {
		f.put("vote", data[:size])
		f.wantSameOrRefused(want, "vote")
	}
	f.wantRefused("cut off")
}

func TestDamageFoundLaterIsReportedOnceAndNeverServed(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"changed": func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("command 50 "), []byte("command 90 ")) },
		"zeroed":  func(data []byte) []byte { return make([]byte, len(data)) },
		"cut off": func(data []byte) []byte { return data[:100] },
		"removed": func([]byte) []byte { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			f := onRealDisk(t).fill()
			f.put("log-0000000000", damage(f.files()["log-0000000000"]))
			wantLine(t, f.log.GetLog(50, new(raft.Log)), remedy)
			wantLine(t, f.log.StoreLogs(testEntries(121, 121, 2)), remedy)
			wantLine(t, f.setTerm(3), remedy)
			f.wantFailure("is damaged: log-0000000000", remedy)
		})
	}
}

func TestDamagedSnapshotIsNotHandedOut(t *testing.T) {
	f := onRealDisk(t).fill()
	data := f.files()["snapshot"]
	f.put("snapshot", flipped(data, len(data)-14))
	_, _, err := f.Snapshots().Open("1-20")
	wantLine(t, err, remedy)
	f.wantFailure("is damaged: snapshot")
}

func TestDamageWhileTheSnapshotLoadsIsCalledDamage(t *testing.T) {
	f := onRealDisk(t).fill()
	errRefused := errors.New("refused")
	if _, _, err := f.Replay(func(io.Reader) error { return errRefused }, nil); !errors.Is(err, errRefused) {
		t.Fatalf("a sound snapshot that is refused gives %v", err)
	}
	data := f.files()["snapshot"]
	_, _, err := f.Replay(func(stream io.Reader) error {
		f.put("snapshot", flipped(data, len(data)-14))
		return snapshot.Verify(stream)
	}, nil)
	wantLine(t, err, remedy)
	f.wantFailure("is damaged: snapshot")
}

// FuzzFiles replaces one file. The directory must be refused, or serve what it did but for a torn end.
func FuzzFiles(f *testing.F) {
	dir := simulated(f).fill()
	want := dir.state()
	files, names := dir.close().files(), dir.names()
	for i, name := range names {
		f.Add(uint8(i), files[name])
	}
	f.Fuzz(func(t *testing.T, file uint8, data []byte) {
		dir.t = t
		dir.disk.SetFiles(dir.path, files)
		dir.put(names[int(file)%len(names)], data)
		if err := dir.open(); err != nil {
			wantLine(t, err, dir.path)
			return
		}
		got, want := dir.state(), want
		want.entries = want.entries[:min(len(got.entries), len(want.entries))]
		if err := dir.Close(); err != nil || !got.equals(want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}
