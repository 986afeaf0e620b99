package boltfile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a file whose tree has a branch.
func sample(t testing.TB) []byte {
	path := filepath.Join(t.TempDir(), "file")
	file, err := Create(path)
	must(t, err)
	for _, key := range []string{"a", "b", "c", "d", "e", "f"} {
		must(t, file.Set(key, make([]byte, 900)))
	}
	must(t, file.Close())
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func check(data []byte) error {
	_, err := checkPages(bytes.NewReader(data), uint64(len(data)))
	return err
}

func TestEitherMetaPageIsChecked(t *testing.T) {
	sound := sample(t)
	must(t, check(sound))
	for page := range 2 {
		data := slices.Clone(sound)
		if data[page*pageBytes+metaTransaction+7] ^= 1; check(data) == nil {
			t.Errorf("meta page %d passed", page)
		}
	}
}

func TestCycleIsRefused(t *testing.T) {
	data := sample(t)
	for page := range slices.Chunk(data[2*pageBytes:], pageBytes) {
		if native.Uint16(page[8:]) == branchPage {
			copy(page[headerBytes+8:], page[:8])
		}
	}
	if err := check(data); !errors.Is(err, ErrBadPage) {
		t.Fatal(err)
	}
}

// FuzzOpen writes over part of a file, which must then be refused or read without ending the process.
func FuzzOpen(f *testing.F) {
	sound := sample(f)
	for page := range uint16(len(sound) / pageBytes) {
		f.Add(page, uint8(10), []byte{3})
	}
	f.Fuzz(func(t *testing.T, page uint16, offset uint8, patch []byte) {
		data, path := slices.Clone(sound), filepath.Join(t.TempDir(), "file")
		copy(data[int(page)*pageBytes%len(data)+int(offset):], patch)
		must(t, os.WriteFile(path, data, 0o600))
		file, err := Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		if value, _ := file.Get("f"); len(value) > len(data) {
			t.Fatalf("a value of %d bytes", len(value))
		}
	})
}
