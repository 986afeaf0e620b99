// Package simdisk is a disk in memory, for tests. It knows what has been synced,
// so it can lose power, and it can be slow, hang, fill up, fail and garble. It waits
// only on channels and timers, so it works inside testing/synctest.
package simdisk

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"tally/internal/disk"
)

// An Op is a change or a sync that is about to happen.
type Op struct {
	Kind Kind
	Name string // of the file; the new one for a rename, and "." for the directory
}

// Kind tells operations apart.
type Kind string

// The kinds of operation. A synced write is a Write and then a Sync.
const (
	Create Kind = "create"
	Write  Kind = "write"
	Sync   Kind = "sync"
	Rename Kind = "rename"
	Remove Kind = "remove"
)

// A Disk is one machine's disk. Its faults may be set from any goroutine, a hook
// included, and stay as they are over a kill, a power loss and a wipe.
type Disk struct {
	mu     sync.Mutex // guards the rest, and every directory and file; never held over a wait
	random *rand.Rand
	dirs   map[string]*directory
	killed chan struct{} // closed when the present process ends

	hook               func(Op)
	minDelay, maxDelay time.Duration
	resumed            chan struct{} // not nil while the disk hangs
	failing            bool
	capacity           int64
	flawed             []*file
}

// New returns an empty disk of 1 TiB. The seed decides its delays and what a power loss spares.
func New(seed uint64) *Disk {
	return &Disk{random: rand.New(rand.NewPCG(seed, 0)), dirs: map[string]*directory{}, killed: make(chan struct{}), capacity: 1 << 40}
}

// Attach returns the disk as the present process sees it. Call it for each start of a node.
func (d *Disk) Attach() disk.Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &process{disk: d, killed: d.killed}
}

// KillProcess makes all that was attached fail with EIO from now on, operations
// that wait too, and releases its locks. What it wrote stays readable, synced or not.
func (d *Disk) KillProcess() { d.kill(func() {}) }

// LosePower kills the process and keeps a random part of what was not synced:
// each sector, file length and directory change on its own.
func (d *Disk) LosePower() {
	d.kill(func() {
		share := []float64{0, 0.5, 0.5, 0.9, 1}[d.random.IntN(5)]
		for _, path := range slices.Sorted(maps.Keys(d.dirs)) {
			d.dirs[path].losePower(func() bool { return d.random.Float64() < share })
		}
	})
}

// Wipe kills the process and empties the disk.
func (d *Disk) Wipe() { d.kill(func() { clear(d.dirs) }) }

func (d *Disk) kill(then func()) {
	d.locked(func() {
		close(d.killed)
		d.killed = make(chan struct{})
		for _, dir := range d.dirs {
			dir.locked = false
		}
		then()
	})
}

// SetSyncDelay makes each sync take a random time between the two bounds. At first it takes none.
func (d *Disk) SetSyncDelay(least, most time.Duration) {
	d.locked(func() { d.minDelay, d.maxDelay = least, max(least, most) })
}

// SetHung makes changes and syncs wait until the hang or their process ends. Reading goes on.
func (d *Disk) SetHung(hung bool) {
	d.locked(func() {
		if hung && d.resumed == nil {
			d.resumed = make(chan struct{})
		} else if !hung && d.resumed != nil {
			close(d.resumed)
			d.resumed = nil
		}
	})
}

// SetFailing makes changes and syncs fail with EIO. Reading goes on.
func (d *Disk) SetFailing(failing bool) { d.locked(func() { d.failing = failing }) }

// SetCapacity sets the disk's size. A write that would take the files past it fails with ENOSPC; overwriting goes on.
func (d *Disk) SetCapacity(bytes int64) { d.locked(func() { d.capacity = bytes }) }

// SetHook has hook called before each operation, on its goroutine; nil removes
// it. A hook that kills the process stops the operation.
func (d *Disk) SetHook(hook func(Op)) { d.locked(func() { d.hook = hook }) }

// UsedBytes returns the size of all files.
func (d *Disk) UsedBytes() (used int64) {
	d.locked(func() { used = d.used() })
	return used
}

// Files returns a copy of a directory's files, by name.
func (d *Disk) Files(path string) map[string][]byte {
	files := map[string][]byte{}
	d.locked(func() {
		if dir := d.dirs[path]; dir != nil {
			for name, f := range dir.files {
				files[name] = slices.Clone(f.data)
			}
		}
	})
	return files
}

// SetFiles kills the process and makes a directory hold a synced copy of files, and nothing else.
func (d *Disk) SetFiles(path string, files map[string][]byte) {
	d.kill(func() {
		dir := newDirectory()
		for name, data := range files {
			dir.files[name] = &file{data: slices.Clone(data), synced: slices.Clone(data)}
		}
		dir.sync()
		d.dirs[path] = dir
	})
}

func (d *Disk) locked(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

func (d *Disk) used() (bytes int64) {
	for _, dir := range d.dirs {
		for _, f := range dir.files {
			bytes += int64(len(f.data))
		}
	}
	return bytes
}

// A process is the disk as one run of a node sees it.
type process struct {
	disk   *Disk
	killed chan struct{}
}

// look runs an operation that neither waits nor changes what is stored.
func (p *process) look(do func() error) error {
	p.disk.mu.Lock()
	defer p.disk.mu.Unlock()
	if p.killed != p.disk.killed {
		return syscall.EIO
	}
	return do()
}

// change runs an operation under the disk's faults.
func (p *process) change(op Op, do func() error) error {
	d := p.disk
	var (
		hook    func(Op)
		delay   time.Duration
		resumed chan struct{}
	)
	if err := p.look(func() error {
		if hook = d.hook; op.Kind == Sync && d.maxDelay > 0 {
			delay = d.minDelay + time.Duration(d.random.Int64N(int64(d.maxDelay-d.minDelay)+1))
		}
		return nil
	}); err != nil {
		return err
	}
	if hook != nil {
		hook(op)
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-p.killed:
		}
	}
	if d.locked(func() { resumed = d.resumed }); resumed != nil {
		select {
		case <-resumed:
		case <-p.killed:
		}
	}
	return p.look(func() error {
		if d.failing {
			return &fs.PathError{Op: string(op.Kind), Path: op.Name, Err: syscall.EIO}
		}
		return do()
	})
}
