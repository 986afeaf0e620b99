package faultfs

import (
	"maps"
	"slices"
)

const sectorBytes = 512

type sector [sectorBytes]byte

// A node is a file or a directory, both as it reads and as the disk holds it.
type node struct {
	ino uint64

	// Of a file. A sector that is missing or nil is a hole. Bytes past size are zero.
	size, syncedSize int64
	synced, unsynced map[int64]*sector

	// Of a directory; entries is nil for a file.
	entries, syncedEntries map[string]*node
	unsyncedEdits          []edit
}

// An edit is one atomic change of a directory; nil removes a name.
type edit map[string]*node

func (e edit) applyTo(entries map[string]*node) {
	for name, child := range e {
		if child == nil {
			delete(entries, name)
		} else {
			entries[name] = child
		}
	}
}

func (f *FS) newNode(directory bool) *node {
	f.lastIno++
	if directory {
		return &node{ino: f.lastIno, entries: map[string]*node{}, syncedEntries: map[string]*node{}}
	}
	return &node{ino: f.lastIno, synced: map[int64]*sector{}, unsynced: map[int64]*sector{}}
}

func (n *node) edit(e edit) {
	e.applyTo(n.entries)
	n.unsyncedEdits = append(n.unsyncedEdits, e)
}

func (n *node) sector(index int64) *sector {
	if s, changed := n.unsynced[index]; changed {
		return s
	}
	return n.synced[index]
}

func (n *node) read(buffer []byte, offset int64) []byte {
	buffer = buffer[:max(0, min(int64(len(buffer)), n.size-offset))]
	for rest := buffer; len(rest) > 0; {
		s := n.sector(offset / sectorBytes)
		if s == nil {
			s = new(sector)
		}
		copied := copy(rest, s[offset%sectorBytes:])
		rest, offset = rest[copied:], offset+int64(copied)
	}
	return buffer
}

func (n *node) write(data []byte, offset int64) {
	for len(data) > 0 {
		index, s := offset/sectorBytes, new(sector)
		if old := n.sector(index); old != nil {
			*s = *old
		}
		copied := copy(s[offset%sectorBytes:], data)
		n.unsynced[index] = s
		data, offset = data[copied:], offset+int64(copied)
	}
	n.size = max(n.size, offset)
}

// needsSpace reports whether a write would fill a hole or add a sector.
func (n *node) needsSpace(offset, length int64) bool {
	for index := offset / sectorBytes; index*sectorBytes < offset+length; index++ {
		if n.sector(index) == nil {
			return true
		}
	}
	return false
}

func (n *node) truncate(size int64) {
	if size < n.size {
		if used := size % sectorBytes; used > 0 {
			n.write(make([]byte, sectorBytes-used), size)
		}
		for index := (size + sectorBytes - 1) / sectorBytes; index*sectorBytes < n.size; index++ {
			n.unsynced[index] = nil
		}
	}
	n.size = size
}

func (n *node) sync() {
	maps.Copy(n.synced, n.unsynced)
	clear(n.unsynced)
	n.syncedSize = n.size
	n.syncedEntries, n.unsyncedEdits = maps.Clone(n.entries), nil
}

// losePower keeps what was synced and each other change that survives. It asks in a fixed order.
func (n *node) losePower(survives func() bool) {
	for _, e := range n.unsyncedEdits {
		if survives() {
			e.applyTo(n.syncedEntries)
		}
	}
	n.entries = n.syncedEntries
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		n.entries[name].losePower(survives)
	}

	end := max(n.size, n.syncedSize)
	for _, index := range slices.Sorted(maps.Keys(n.unsynced)) {
		end = max(end, (index+1)*sectorBytes)
		if !survives() {
			delete(n.unsynced, index)
		}
	}
	size := n.syncedSize
	if n.size != size && survives() {
		size = n.size
	}
	n.size = end
	n.truncate(size)
	n.sync()
}
