package simdisk

import (
	"maps"
	"slices"

	"tally/internal/disk"
)

// A directory is held twice: as it reads, and as a power loss would leave it at the least.
type directory struct {
	files, synced map[string]*file
	unsynced      []edit
	locked        bool
}

func newDirectory() *directory {
	return &directory{files: map[string]*file{}, synced: map[string]*file{}}
}

// An edit is one atomic change of a directory. Either name may be empty.
type edit struct {
	remove, add string
	file        *file
}

func (e edit) applyTo(files map[string]*file) {
	delete(files, e.remove)
	if e.add != "" {
		files[e.add] = e.file
	}
}

func (d *directory) edit(e edit) {
	e.applyTo(d.files)
	d.unsynced = append(d.unsynced, e)
}

func (d *directory) sync() { d.synced, d.unsynced = maps.Clone(d.files), nil }

// losePower keeps what was synced and each other change that survives. It asks in a fixed order.
func (d *directory) losePower(survives func() bool) {
	for _, e := range d.unsynced {
		if survives() {
			e.applyTo(d.synced)
		}
	}
	d.files = d.synced
	d.sync()
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		d.files[name].losePower(survives)
	}
}

// A file is held twice too. It never shrinks, since Create makes a new one.
type file struct {
	data, synced []byte
	unsynced     []extent
	flaws        []int // the offsets of bytes that read wrong
}

type extent struct{ from, to int }

func grown(data []byte, size int) []byte {
	return append(data, make([]byte, max(0, size-len(data)))...)
}

func (f *file) write(data []byte, offset int) {
	f.data = grown(f.data, offset+len(data))
	copy(f.data[offset:], data)
	f.flaws = slices.DeleteFunc(f.flaws, func(at int) bool { return at >= offset && at < offset+len(data) })
	f.unsynced = append(f.unsynced, extent{offset, offset + len(data)})
}

func (f *file) sync() {
	f.synced = grown(f.synced, len(f.data))
	for _, e := range f.unsynced {
		copy(f.synced[e.from:], f.data[e.from:e.to])
	}
	f.unsynced = f.unsynced[:0]
}

func (f *file) losePower(survives func() bool) {
	if len(f.unsynced) == 0 {
		return
	}
	if len(f.data) > len(f.synced) && survives() {
		f.synced = grown(f.synced, len(f.data))
	}
	for _, e := range f.unsynced {
		for at := e.from - e.from%disk.SectorBytes; at < min(e.to, len(f.synced)); at += disk.SectorBytes {
			if survives() {
				copy(f.synced[at:], f.data[at:min(at+disk.SectorBytes, len(f.data))])
			}
		}
	}
	f.data, f.unsynced = slices.Clone(f.synced), nil
}
