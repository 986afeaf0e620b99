package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
)

// The layout of a bbolt file, whose integers are in the machine's byte order.
const (
	pageBytes       = 4096
	pageHeaderBytes = 16 // id:u64 kind:u16 count:u16 overflow:u32
	elementBytes    = 16 // branch: offset:u32 key:u32 child:u64; leaf: flags:u32 offset:u32 key:u32 value:u32
	bucketBytes     = 16 // root:u64 sequence:u64, then the bucket's only page if root is 0
	branchPage      = 1
	leafPage        = 2
	bucketFlag      = 1

	// Offsets in the two meta pages.
	metaRoot, metaPages, metaTx, metaSum = 32, 56, 64, 72
)

var (
	native = binary.NativeEndian

	errCutOff = errors.New("the file is cut off")
)

// checkPages checks the structure of a bbolt file and returns the ID of its
// last transaction. It must come before bbolt, which takes the older meta page
// in silence if the newer is damaged, and walks the tree on a goroutine of its
// own, where a bad page ends the process.
func checkPages(path string) (tx uint64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return checkTree(file, uint64(info.Size()))
}

func checkTree(file io.ReaderAt, size uint64) (tx uint64, err error) {
	if size < 2*pageBytes {
		return 0, errCutOff
	}
	metas := make([]byte, 2*pageBytes)
	if _, err := file.ReadAt(metas, 0); err != nil {
		return 0, err
	}
	var root, pages uint64
	for meta := range slices.Chunk(metas, pageBytes) {
		// A meta record lies within one sector, so a power loss can't tear it.
		sum := fnv.New64a()
		sum.Write(meta[pageHeaderBytes:metaSum])
		if sum.Sum64() != native.Uint64(meta[metaSum:]) {
			return 0, fmt.Errorf("a meta page: %w", errChecksum)
		}
		if id := native.Uint64(meta[metaTx:]); id >= tx {
			tx, root, pages = id, native.Uint64(meta[metaRoot:]), native.Uint64(meta[metaPages:])
		}
	}
	if pages > size/pageBytes {
		return 0, errCutOff
	}
	t := tree{file: file, used: make([]bool, pages)}
	return tx, t.checkBuckets(root)
}

// A tree is a bbolt file in the course of being checked.
type tree struct {
	file    io.ReaderAt
	used    []bool // by page ID; no page is reached twice, so the walk ends
	lastKey []byte // of the bucket in hand
}

type page struct {
	leaf     bool
	elements []element
}

type element struct {
	key, value []byte
	flags      uint32
	child      uint64
}

// checkBuckets checks the root page, which holds raft-boltdb's two buckets.
func (t *tree) checkBuckets(id uint64) error {
	root, err := t.read(id)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(root.elements, []string{"conf", "logs"}, func(e element, name string) bool {
		return string(e.key) == name && e.flags == bucketFlag && len(e.value) >= bucketBytes
	}) {
		return badPage(id)
	}
	for _, bucket := range root.elements {
		t.lastKey = nil
		if top := native.Uint64(bucket.value); top != 0 {
			err = t.checkSubtree(top, nil)
		} else if inline, ok := parsePage(bucket.value[bucketBytes:]); !ok || !inline.leaf || !t.checkKeys(inline) {
			err = badPage(id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSubtree checks a page that must begin with firstKey, unless that is nil, and all below it.
func (t *tree) checkSubtree(id uint64, firstKey []byte) error {
	p, err := t.read(id)
	if err != nil {
		return err
	}
	if len(p.elements) == 0 || firstKey != nil && !bytes.Equal(firstKey, p.elements[0].key) || p.leaf && !t.checkKeys(p) {
		return badPage(id)
	}
	for i := 0; !p.leaf && i < len(p.elements) && err == nil; i++ {
		err = t.checkSubtree(p.elements[i].child, p.elements[i].key)
	}
	return err
}

// checkKeys reports whether a leaf holds plain values under rising indexes.
func (t *tree) checkKeys(leaf page) bool {
	for _, e := range leaf.elements {
		if e.flags != 0 || len(e.key) != 8 || bytes.Compare(t.lastKey, e.key) >= 0 {
			return false
		}
		t.lastKey = e.key
	}
	return true
}

// read loads a page with its overflow.
func (t *tree) read(id uint64) (page, error) {
	if id < 2 || id >= uint64(len(t.used)) {
		return page{}, badPage(id)
	}
	data := make([]byte, pageBytes)
	if _, err := t.file.ReadAt(data, int64(id*pageBytes)); err != nil {
		return page{}, err
	}
	span := 1 + uint64(native.Uint32(data[12:]))
	size, ok := measurePage(data)
	if !ok || native.Uint64(data) != id || span != (size+pageBytes-1)/pageBytes ||
		id+span > uint64(len(t.used)) || slices.Contains(t.used[id:id+span], true) {
		return page{}, badPage(id)
	}
	for i := range span {
		t.used[id+i] = true
	}
	if span > 1 {
		data = make([]byte, size)
		if _, err := t.file.ReadAt(data, int64(id*pageBytes)); err != nil {
			return page{}, err
		}
	}
	p, ok := parsePage(data)
	if !ok {
		return page{}, badPage(id)
	}
	return p, nil
}

// measurePage returns a page's size from its element headers, and whether
// these lay out keys and values back to back, as bbolt does.
func measurePage(data []byte) (size uint64, ok bool) {
	if len(data) < pageHeaderBytes {
		return 0, false
	}
	kind := native.Uint16(data[8:])
	headersEnd := pageHeaderBytes + elementBytes*uint64(native.Uint16(data[10:]))
	if kind != leafPage && kind != branchPage || headersEnd > uint64(len(data)) {
		return 0, false
	}
	size = headersEnd
	for at := uint64(pageHeaderBytes); at < headersEnd; at += elementBytes {
		offset, keyBytes, valueBytes := extent(data[at:], kind == leafPage)
		if at+offset != size {
			return 0, false
		}
		size += keyBytes + valueBytes
	}
	return size, true
}

func extent(header []byte, leaf bool) (offset, keyBytes, valueBytes uint64) {
	word := func(i int) uint64 { return uint64(native.Uint32(header[4*i:])) }
	if leaf {
		return word(1), word(2), word(3)
	}
	return word(0), word(1), 0
}

func parsePage(data []byte) (p page, ok bool) {
	if size, ok := measurePage(data); !ok || size > uint64(len(data)) {
		return page{}, false
	}
	p = page{leaf: native.Uint16(data[8:]) == leafPage, elements: make([]element, native.Uint16(data[10:]))}
	for i := range p.elements {
		header := data[pageHeaderBytes+i*elementBytes:]
		offset, keyBytes, valueBytes := extent(header, p.leaf)
		e := &p.elements[i]
		e.key, e.value = header[offset:][:keyBytes], header[offset+keyBytes:][:valueBytes]
		if p.leaf {
			e.flags = native.Uint32(header)
		} else {
			e.child = native.Uint64(header[8:])
		}
	}
	return p, true
}

func badPage(id uint64) error { return fmt.Errorf("%w (number %d)", errBadPage, id) }
