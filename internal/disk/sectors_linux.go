package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

const directFlags = unix.O_DIRECT | unix.O_DSYNC

// syncData leaves out the file's times, which would cost a commit of the file system's journal.
func syncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", unix.Fdatasync(int(file.Fd())))
}
