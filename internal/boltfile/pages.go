package boltfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"slices"
)

// The layout of a bbolt file, whose integers are in the machine's byte order.
const (
	pageBytes    = 4096
	headerBytes  = 16 // id:u64 kind:u16 count:u16 overflow:u32
	elementBytes = 16 // branch: offset:u32 key:u32 child:u64; leaf: flags:u32 offset:u32 key:u32 value:u32
	bucketBytes  = 16 // root:u64 sequence:u64, then the bucket's only page if root is 0

	branchPage, leafPage, freelistPage = 1, 2, 16
	noFreelist                         = math.MaxUint64

	// Offsets in the two meta pages.
	metaRoot, metaFreelist, metaPages, metaTransaction, metaSum = 32, 48, 56, 64, 72
)

var (
	native = binary.NativeEndian

	errCutOff = errors.New("the file is cut off")
)

// checkPages returns the ID of a file's last transaction. It must come before
// bbolt, which takes the older meta page in silence if the newer is damaged,
// follows a cycle until the stack overflows, and believes any length.
func checkPages(file io.ReaderAt, size uint64) (transaction uint64, err error) {
	if size < 2*pageBytes {
		return 0, errCutOff
	}
	metas := make([]byte, 2*pageBytes)
	if _, err := file.ReadAt(metas, 0); err != nil {
		return 0, err
	}
	newest := metas
	for meta := range slices.Chunk(metas, pageBytes) {
		// A meta record lies within one sector, so a power loss can't tear it.
		sum := fnv.New64a()
		sum.Write(meta[headerBytes:metaSum])
		if sum.Sum64() != native.Uint64(meta[metaSum:]) {
			return 0, errors.New("a meta page has the wrong checksum")
		}
		if id := native.Uint64(meta[metaTransaction:]); id >= transaction {
			transaction, newest = id, meta
		}
	}
	pages := native.Uint64(newest[metaPages:])
	if pages > size/pageBytes {
		return 0, errCutOff
	}
	t := tree{file: file, claimed: make([]bool, pages)}
	err = t.visit(native.Uint64(newest[metaRoot:]), t.checkNode)
	if freelist := native.Uint64(newest[metaFreelist:]); err == nil && freelist != noFreelist {
		err = t.visit(freelist, t.checkFreelist)
	}
	return transaction, err
}

// A tree is a file in the course of being checked.
type tree struct {
	file    io.ReaderAt
	claimed []bool // by page ID; no page has two uses, so the walk ends
}

func (t *tree) claim(id, span uint64) bool {
	if pages := uint64(len(t.claimed)); id < 2 || id >= pages || span > pages-id || slices.Contains(t.claimed[id:id+span], true) {
		return false
	}
	for i := range span {
		t.claimed[id+i] = true
	}
	return true
}

// visit reads a page and has check look at it. Of a page that overflows, check gets the start and the full size.
func (t *tree) visit(id uint64, check func(page []byte, size uint64) error) error {
	if !t.claim(id, 1) {
		return ErrBadPage
	}
	page := make([]byte, pageBytes)
	if _, err := t.file.ReadAt(page, int64(id*pageBytes)); err != nil {
		return err
	}
	overflow := uint64(native.Uint32(page[12:]))
	if native.Uint64(page) != id || overflow > 0 && !t.claim(id+1, overflow) {
		return fmt.Errorf("%w (number %d)", ErrBadPage, id)
	}
	return check(page, (1+overflow)*pageBytes)
}

// checkNode checks a branch or a leaf, and all below it.
func (t *tree) checkNode(page []byte, size uint64) (err error) {
	kind, end := native.Uint16(page[8:]), headerBytes+elementBytes*uint64(native.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || kind == branchPage && end == headerBytes || end > uint64(len(page)) {
		return ErrBadPage
	}
	for at := uint64(headerBytes); at < end && err == nil; at += elementBytes {
		word := func(i uint64) uint64 { return uint64(native.Uint32(page[at+4*i:])) }
		value := at + word(1) + word(2)
		switch isBucket := word(0) != 0; {
		case kind == branchPage:
			err = t.visit(native.Uint64(page[at+8:]), t.checkNode)
		case value < end || value+word(3) > size || isBucket && value+word(3) > uint64(len(page)):
			err = ErrBadPage
		case isBucket:
			err = t.checkBucket(page[value:][:word(3)])
		}
	}
	return err
}

func (t *tree) checkBucket(bucket []byte) error {
	switch {
	case len(bucket) == bucketBytes:
		return t.visit(native.Uint64(bucket), t.checkNode)
	case len(bucket) < bucketBytes+headerBytes || native.Uint64(bucket) != 0 || len(bucket) > pageBytes/4+bucketBytes:
		return ErrBadPage
	}
	return t.checkNode(bucket[bucketBytes:], uint64(len(bucket)-bucketBytes))
}

// checkFreelist keeps the next write off the pages that are in use.
func (t *tree) checkFreelist(page []byte, _ uint64) error {
	end := headerBytes + 8*int(native.Uint16(page[10:]))
	if native.Uint16(page[8:]) != freelistPage || end > len(page) {
		return ErrBadPage
	}
	for id := range slices.Chunk(page[headerBytes:end], 8) {
		if !t.claim(native.Uint64(id), 1) {
			return ErrBadPage
		}
	}
	return nil
}
