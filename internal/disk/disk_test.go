package disk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tally/internal/disk"
	"tally/internal/simdisk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onEachDisk holds the simulated disk to what the real one does.
func onEachDisk(t *testing.T, test func(t *testing.T, on disk.Disk, path string, dir disk.Dir)) {
	run := func(name string, on disk.Disk, parent string) {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(parent, "a", "b")
			must(t, on.MakeDir(path))
			dir, err := on.LockDir(path)
			must(t, err)
			defer dir.Close()
			test(t, on, path, dir)
		})
	}
	run("simulated", simdisk.New(1).Attach(), "")
	run("real", disk.Real{}, t.TempDir())
	if memory, err := os.MkdirTemp("/dev/shm", "tally"); err == nil {
		defer os.RemoveAll(memory)
		run("tmpfs", disk.Real{}, memory)
	}
}

func TestDirectoryIsLockedUntilClosed(t *testing.T) {
	onEachDisk(t, func(t *testing.T, on disk.Disk, path string, dir disk.Dir) {
		if _, err := on.LockDir(path); !errors.Is(err, disk.ErrLocked) {
			t.Fatal(err)
		}
		must(t, dir.Close())
		again, err := on.LockDir(path)
		must(t, err)
		must(t, again.Close())
	})
}

func TestSectorsAreReadBackWhateverTheirAddress(t *testing.T) {
	onEachDisk(t, func(t *testing.T, _ disk.Disk, _ string, dir disk.Dir) {
		want := make([]byte, 64*disk.SectorBytes)
		file, err := dir.Create("a")
		must(t, err)
		defer file.Close()
		_, err = file.Write(want)
		must(t, err)
		writer, err := dir.OpenSectors("a")
		must(t, err)
		defer writer.Close()
		for i := range 9 {
			data := bytes.Repeat([]byte{byte(i + 1)}, (i+1)*disk.SectorBytes+i)[i:]
			must(t, writer.WriteSynced(data, int64(3*i*disk.SectorBytes)))
			copy(want[3*i*disk.SectorBytes:], data)
			if got, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20)); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("after write %d: %v", i, err)
			}
		}
	})
}

func TestRecordFollowsItsFile(t *testing.T) {
	onEachDisk(t, func(t *testing.T, _ disk.Disk, _ string, dir disk.Dir) {
		must(t, errors.Join(dir.CreateRecord("a", []byte("first")), dir.Rename("a", "b"), dir.Sync()))
		if _, _, err := dir.OpenRecord("a"); !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
		for _, want := range []string{"first", "2\x00"} {
			record, got, err := dir.OpenRecord("b")
			if must(t, err); string(got) != want {
				t.Fatalf("got %q, want %q", got, want)
			}
			must(t, errors.Join(record.Store([]byte("2\x00")), record.Close()))
		}
		if names, err := dir.Names(); err != nil || !slices.Equal(names, []string{"b"}) {
			t.Fatalf("%q, %v", names, err)
		}
	})
}
