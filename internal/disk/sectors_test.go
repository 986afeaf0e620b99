package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// Part of a sector is to any device what 512 bytes are to one with sectors of 4 KiB.
func TestWriteThatDirectIORefusesIsDonePlainly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	dir, err := Real{}.LockDir(filepath.Dir(path))
	if err = errors.Join(err, os.WriteFile(path, []byte("some old text"), 0o600)); err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	writer, err := dir.OpenSectors("a")
	if err == nil {
		err = errors.Join(writer.WriteSynced([]byte("new"), 5), writer.WriteSynced([]byte("S"), 0), writer.Close())
	}
	if got, _ := os.ReadFile(path); err != nil || string(got) != "Some new text" {
		t.Fatalf("%q, %v", got, err)
	}
}
