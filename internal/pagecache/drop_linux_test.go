package pagecache

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestASettledFileIsReadFromTheDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var system unix.Statfs_t
	if err := errors.Join(os.WriteFile(path, make([]byte, os.Getpagesize()), 0o600), unix.Statfs(path, &system)); err != nil {
		t.Fatal(err)
	}
	if system.Type != unix.EXT4_SUPER_MAGIC && system.Type != unix.XFS_SUPER_MAGIC {
		t.Skip("the temporary directory is not on ext4 or XFS")
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, os.Getpagesize(), unix.PROT_READ, unix.MAP_SHARED)
	if err = errors.Join(err, Settle(file)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(page) }()
	var cached byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&page[0])), uintptr(len(page)), uintptr(unsafe.Pointer(&cached)))
	if errno != 0 || cached&1 != 0 {
		t.Errorf("its page is still cached, or mincore failed: %v", errno)
	}
}
