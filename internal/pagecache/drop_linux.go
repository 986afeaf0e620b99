package pagecache

import (
	"os"

	"golang.org/x/sys/unix"
)

// drop is advice, which a file system without a page cache may refuse.
func drop(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }
