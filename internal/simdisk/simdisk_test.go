package simdisk

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tally/internal/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lock(t *testing.T, d *Disk) disk.Dir {
	t.Helper()
	must(t, d.Attach().MakeDir("data"))
	dir, err := d.Attach().LockDir("data")
	must(t, err)
	return dir
}

func put(t *testing.T, dir disk.Dir, name, text string) disk.File {
	t.Helper()
	file, err := dir.Create(name)
	must(t, err)
	_, err = file.Write([]byte(text))
	must(t, err)
	return file
}

func TestPowerLossKeepsWhatWasSyncedAndAnyPartOfTheRest(t *testing.T) {
	old := strings.Repeat("o", disk.SectorBytes)
	outcome := func(seed uint64) (names, sectors string) {
		d := New(seed)
		dir := lock(t, d)
		file := put(t, dir, "a", old)
		must(t, errors.Join(file.Sync(), dir.Sync()))
		_, err := file.Write(bytes.Repeat([]byte("n"), 2*disk.SectorBytes))
		must(t, errors.Join(err, put(t, dir, "b", "").Sync(), put(t, dir, "c", "").Sync()))
		d.LosePower()
		files := d.Files("data")
		for sector := range slices.Chunk(files["a"], disk.SectorBytes) {
			if sectors += string(sector[:1]); bytes.Count(sector, sector[:1]) != disk.SectorBytes {
				t.Fatalf("seed %d mixed a sector: %q", seed, sector)
			}
		}
		return strings.Join(slices.Sorted(maps.Keys(files)), ""), strings.ReplaceAll(sectors, "\x00", "-")
	}
	seen := map[string]bool{}
	for seed := range uint64(200) {
		names, sectors := outcome(seed)
		if againNames, againSectors := outcome(seed); againNames != names || againSectors != sectors {
			t.Fatalf("seed %d has two outcomes", seed)
		}
		seen[names], seen[sectors] = true, true
	}
	if got := strings.Join(slices.Sorted(maps.Keys(seen)), " "); got != "a ab abc ac o o-- o-n on- onn" {
		t.Fatalf("the outcomes are %s", got)
	}
}

func TestKillEndsAHangAndKeepsTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(1)
		dir := lock(t, d)
		file := put(t, dir, "a", "unsynced")
		d.SetHung(true)
		start := time.Now()
		time.AfterFunc(time.Hour, d.KillProcess)
		if err := file.Sync(); !errors.Is(err, syscall.EIO) || time.Since(start) != time.Hour {
			t.Fatalf("%v after %v", err, time.Since(start))
		}
		lock(t, d)
		must(t, dir.Close()) // which must leave the new process's lock alone
		if _, err := d.Attach().LockDir("data"); !errors.Is(err, disk.ErrLocked) || string(d.Files("data")["a"]) != "unsynced" {
			t.Fatalf("%v, %q", err, d.Files("data"))
		}
		if d.Wipe(); d.UsedBytes() != 0 {
			t.Fatal("the wipe left something")
		}
	})
}

func TestFullDiskTakesOnlyOverwrites(t *testing.T) {
	d := New(1)
	dir := lock(t, d)
	must(t, dir.CreateRecord("a", []byte("old")))
	d.SetCapacity(d.UsedBytes())
	record, _, err := dir.OpenRecord("a")
	must(t, errors.Join(err, record.Store([]byte("newer"))))
	if free, _ := dir.FreeBytes(); free != 0 || !errors.Is(dir.CreateRecord("b", nil), syscall.ENOSPC) {
		t.Fatalf("%d bytes are free", free)
	}
}
