package faultfs

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

const unmountTimeout = 5 * time.Second

// A mount is a mount point and the server behind it, if any.
type mount struct {
	path   string
	server *fuse.Server
}

// newMount makes a mount point with a process that clears it when its input
// ends. That also happens when the test process dies without its cleanups.
func newMount(t testing.TB) *mount {
	t.Helper()
	fusermount, err := exec.LookPath("fusermount3")
	if err != nil {
		t.Skipf("FUSE is not available: %v", err)
	}
	m := &mount{path: t.TempDir()}
	janitor := exec.Command("sh", "-c", `read -r line; exec "$0" -u -z -q "$1"`, fusermount, m.path)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of the terminal's Ctrl-C
	input, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = input.Close()
		_ = janitor.Wait() // fails if there was nothing to clear
	})
	return m
}

func (m *mount) serve(disk *FS) (err error) {
	cacheTime := time.Hour // every change goes through the kernel
	m.server, err = fs.Mount(m.path, &inode{disk: disk, node: disk.root}, &fs.Options{
		MountOptions: fuse.MountOptions{FsName: "faultfs", DisableXAttrs: true},
		EntryTimeout: &cacheTime,
		AttrTimeout:  &cacheTime,
	})
	return err
}

// unmount allows for the kernel letting go of a dead process's files a little late.
func (m *mount) unmount() error {
	for deadline := time.Now().Add(unmountTimeout); m.server != nil; {
		if err := m.server.Unmount(); err == nil {
			m.server = nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("a process still uses %s: %w", m.path, err)
		}
	}
	return nil
}
