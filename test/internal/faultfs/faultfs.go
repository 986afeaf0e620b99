// Package faultfs is an in-memory FUSE file system for one node's data
// directory. It knows what has been synced, so it can lose power, and it can be
// full, fail writes and stall syncs.
//
// The test process serves it, and other processes use it. The test may read and
// write its files too, but must not map them into memory, which can deadlock.
//
// A power loss takes three steps:
//
//	disk.PowerOff() // on all nodes' disks first, to lose them at once
//	// kill the node and wait for its exit
//	err := disk.Reboot() // or RebootTorn
//
// It promises no more than POSIX does: syncing a file doesn't make its name
// durable, which takes a sync of its directory. It has no links, and no renames
// from one directory to another.
package faultfs

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
)

// An Op is a change or sync that is about to happen.
type Op struct {
	Kind Kind
	Path string // from the mount point, which is "."; for a rename, the new name
}

// Kind tells operations apart.
type Kind string

// The kinds of operation that a hook sees. Each but Write and Truncate also applies to directories.
const (
	Create   Kind = "create"
	Write    Kind = "write"
	Truncate Kind = "truncate"
	Sync     Kind = "sync"
	Rename   Kind = "rename"
	Remove   Kind = "remove"
)

// An FS is a mounted file system. Its faults may be set from any goroutine, a hook included.
type FS struct {
	mount *mount

	mu      sync.Mutex // guards the rest, and every node
	root    *node
	lastIno uint64
	hook    func(Op)

	freeBytes int64

	off, failing, stalled bool
}

// Mount mounts an empty file system until the test ends, or skips the test
// where FUSE is not available. Call it before starting the processes that use
// it, so that their cleanup comes first.
func Mount(t testing.TB) *FS {
	t.Helper()
	f := &FS{freeBytes: capacityBytes}
	f.root = f.newNode(true)
	f.mount = newMount(t)
	if err := f.mount.serve(f); err != nil {
		t.Skipf("FUSE is not available: %v", err)
	}
	t.Cleanup(func() {
		f.PowerOff() // ends stalls
		if err := f.mount.unmount(); err != nil {
			t.Error(err)
		}
	})
	return f
}

// Path returns the mount point, which stays the same over reboots. A data
// directory that the test will move aside belongs one level below it.
func (f *FS) Path() string { return f.mount.path }

// PowerOff freezes the disk: until a reboot every change and sync fails with
// EIO, a stalled one too. A node may exit over that before it is killed.
func (f *FS) PowerOff() { f.set(&f.off, true) }

// Reboot drops all that was not synced, along with the kernel's cache, and turns
// the power on. The other faults and the hook stay as they are. It fails if a
// process still uses the file system.
func (f *FS) Reboot() error { return f.reboot(func() bool { return false }) }

// RebootTorn is Reboot, but a seeded random part of what was not synced
// survives: each 512-byte sector, file length and directory change on its own.
func (f *FS) RebootTorn(seed uint64) error {
	random := rand.New(rand.NewPCG(seed, 0))
	return f.reboot(func() bool { return random.IntN(2) == 0 })
}

func (f *FS) reboot(survives func() bool) error {
	f.PowerOff()
	if err := f.mount.unmount(); err != nil {
		return err
	}
	f.mu.Lock()
	f.root.losePower(survives)
	f.off = false
	f.mu.Unlock()
	return f.mount.serve(f)
}

// SetFull makes statfs report no free space, and ENOSPC the answer to a new
// file or a write to a sector that holds no data yet. Overwriting goes on.
func (f *FS) SetFull(full bool) {
	if full {
		f.SetFree(0)
	} else {
		f.SetFree(capacityBytes)
	}
}

// SetFree leaves that much room. Writes use it up, and deleting gives none back.
func (f *FS) SetFree(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.freeBytes = bytes
}

// FailWrites makes every change and sync fail with EIO. Reading goes on.
func (f *FS) FailWrites(failing bool) { f.set(&f.failing, failing) }

// StallSyncs makes syncs wait until the stall ends, the power goes, or their process is killed.
func (f *FS) StallSyncs(stalled bool) { f.set(&f.stalled, stalled) }

// SetHook has hook called before each operation, which waits for it; nil
// removes it. Calls may overlap. A hook that calls PowerOff stops the operation.
// It may signal the process, but must not wait for its exit, reboot, or use the
// file system.
func (f *FS) SetHook(hook func(Op)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

func (f *FS) set(fault *bool, on bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*fault = on
}

// announce calls the hook.
func (f *FS) announce(op Op) {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook != nil {
		hook(op)
	}
}

// change announces op and carries it out, unless the disk refuses.
func (f *FS) change(op Op, apply func() syscall.Errno) syscall.Errno {
	f.announce(op)
	return f.attempt(apply)
}

func (f *FS) attempt(apply func() syscall.Errno) syscall.Errno {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.off || f.failing {
		return syscall.EIO
	}
	return apply()
}
