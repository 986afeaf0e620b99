package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// wantSameOrRefused checks that a closed directory is refused as damaged, or else serves what it did.
func wantSameOrRefused(t *testing.T, path, want string) (refused bool) {
	t.Helper()
	dir, err := Open(path, func(err error) { t.Errorf("found only after opening: %v", err) }, Options{})
	if err != nil {
		wantLine(t, err, "is damaged", remedy)
		return true
	}
	defer dir.Close()
	if got := (&fixture{Dir: dir, t: t}).content(); got != want {
		t.Fatalf("got %s\nwant %s", got, want)
	}
	return false
}

func TestEveryByteOfIdentityAndSnapshotIsChecked(t *testing.T) {
	f := filled(t)
	must(t, f.Close())
	all := files(t, f.path)
	for _, name := range []string{identityFile, snapshotFile} {
		data := []byte(all[name])
		for at := range data {
			flipped := bytes.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			for _, bad := range [][]byte{flipped, data[:at]} {
				must(t, os.WriteFile(f.file(name), bad, 0o600))
				_, err := Open(f.path, nil, Options{})
				wantLine(t, err, "is damaged: "+name, remedy)
			}
		}
		must(t, os.WriteFile(f.file(name), data, 0o600))
	}
}

func TestFlippedBitInTheLogIsRefusedOrHarmless(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	f := filled(t)
	want := f.content()
	must(t, f.Close())
	data := []byte(files(t, f.path)[logFile])
	used := len(bytes.TrimRight(data, "\x00"))
	refused := 0
	for round := range 900 {
		// Most flips go to the start of a page, where the tree's structure is.
		at := random.IntN(used)
		at = at/pageBytes*pageBytes + at%[]int{16, 160, pageBytes}[round%3]
		overwrite(t, f.file(logFile), at, data[at]^1<<random.IntN(8))
		if wantSameOrRefused(t, f.path, want) {
			refused++
		}
		overwrite(t, f.file(logFile), at, data[at])
	}
	if refused < 200 {
		t.Fatalf("only %d flips hit anything", refused)
	}
}

func TestEitherMetaPageIsChecked(t *testing.T) {
	for page := range 2 {
		f := filled(t)
		must(t, f.Close())
		overwrite(t, f.file(logFile), page*pageBytes+metaTx+7, 1)
		wantRefused(t, f.path, "meta page", remedy)
	}
}

// An earlier version of a page is sound in itself, and still in the file.
func TestEarlierTreeIsRefused(t *testing.T) {
	f := filled(t)
	must(t, f.Close())
	data := []byte(files(t, f.path)[logFile])
	newer, older := data, data[pageBytes:]
	if native.Uint64(newer[metaTx:]) < native.Uint64(older[metaTx:]) {
		newer, older = older, newer
	}
	root := func(meta []byte) int { return int(native.Uint64(meta[metaRoot:])) * pageBytes }
	overwrite(t, f.file(logFile), root(newer)+8, data[root(older):][8:pageBytes]...)
	wantRefused(t, f.path, "last transaction is missing", remedy)
}

func TestCutLogIsRefusedOrHarmless(t *testing.T) {
	f := filled(t)
	want := f.content()
	must(t, f.Close())
	for size := len(files(t, f.path)[logFile]); size >= 0; size -= pageBytes / 2 {
		must(t, os.Truncate(f.file(logFile), int64(size)))
		wantSameOrRefused(t, f.path, want)
	}
	wantRefused(t, f.path, "cut off")
}

func TestMissingOrStrangeFileIsRefused(t *testing.T) {
	for _, name := range []string{identityFile, logFile, snapshotFile} {
		f := filled(t)
		must(t, errors.Join(f.Close(), os.Remove(f.file(name))))
		wantRefused(t, f.path, name, "missing", remedy)
	}
	f, other := filled(t), filled(t)
	must(t, errors.Join(f.Close(), other.Close(), os.Rename(other.file(logFile), f.file(logFile))))
	wantRefused(t, f.path, "another node", remedy)
}

func TestGapsAreRefused(t *testing.T) {
	f := filled(t)
	must(t, f.log.file.store.DeleteRange(keyOf(50), keyOf(50)))
	f.log.file.tx++
	f.append(121, 121, 2)
	must(t, f.Close())
	wantRefused(t, f.path, "entry 50", remedy)

	f = filled(t)
	older := files(t, f.path)[snapshotFile]
	must(t, errors.Join(f.snapshot(100, 1, stream("later")), f.Log().DeleteRange(11, 90), f.Close()))
	must(t, os.WriteFile(f.file(snapshotFile), []byte(older), 0o600))
	wantRefused(t, f.path, "snapshot at index 100", remedy)
}

func TestDamageFoundLaterIsReportedOnceAndNeverServed(t *testing.T) {
	for name, damage := range map[string]func(path, data string){
		"flipped": func(path, data string) {
			overwrite(t, path, 0, []byte(strings.ReplaceAll(data, "command 50 ", "command 90 "))...)
		},
		"zeroed":  func(path, data string) { overwrite(t, path, 2*pageBytes, make([]byte, len(data))...) },
		"cut off": func(path, _ string) { must(t, os.Truncate(path, 2*pageBytes)) },
		"emptied": func(path, _ string) { must(t, os.Truncate(path, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := filled(t).reopen()
			damage(f.file(logFile), files(t, f.path)[logFile])
			if returns(func() { _ = f.Log().GetLog(50, new(raft.Log)) }) {
				t.Fatal("GetLog returned")
			}
			wantLine(t, f.Log().StoreLog(testEntry(121, 2)), remedy)
			if returns(func() { _ = f.Stable().SetUint64([]byte(keyTerm), 3) }) {
				t.Fatal("SetUint64 returned")
			}
			f.wantFailure("is damaged", "entry 50", remedy)
		})
	}
}

func TestAppendToACutLogIsReported(t *testing.T) {
	f := filled(t)
	must(t, os.Truncate(f.file(logFile), 2*pageBytes))
	wantLine(t, f.Log().StoreLog(testEntry(121, 2)), remedy)
	f.wantFailure("is damaged")
	f.wantRange(11, 120)
}

func FuzzFiles(f *testing.F) {
	dir := filled(f)
	for _, data := range files(f, dir.path) {
		f.Add([]byte(data))
	}
	f.Add(new(head).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, treeErr := checkTree(bytes.NewReader(data), uint64(len(data)))
		_, snapshotErr := checkSnapshot(bytes.NewReader(data))
		_, identityErr := decodeIdentity(bytes.NewReader(data))
		if snapshotErr == nil && (treeErr == nil || identityErr == nil) {
			t.Fatal("one file passes as two kinds")
		}
		if h, err := decodeHead(data); err == nil {
			if again, err := decodeHead(h.encode()); err != nil || again != h {
				t.Fatalf("%+v became %+v, %v", h, again, err)
			}
		}
	})
}
