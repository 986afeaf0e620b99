package ledgerdb

import (
	"slices"
	"sync"

	"tally/internal/disk"
)

// maxIdleHandles keeps a ledger of any size within the descriptors that a node sets aside for its files.
const maxIdleHandles = 16

// handles keeps the tables that were read last open. A reader takes a handle out while it uses it.
type handles struct {
	mu     sync.Mutex
	idle   []handle // the least recently used first
	closed bool
}

type handle struct {
	table *table
	file  disk.File
}

// take gives nil if the table is not open.
func (h *handles) take(t *table) disk.File {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, idle := range slices.Backward(h.idle) {
		if idle.table == t {
			h.idle = slices.Delete(h.idle, i, i+1)
			return idle.file
		}
	}
	return nil
}

func (h *handles) put(t *table, file disk.File) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle = append(h.idle, handle{t, file}); h.closed || len(h.idle) > maxIdleHandles {
		_ = h.idle[0].file.Close()
		h.idle = slices.Delete(h.idle, 0, 1)
	}
}

func (h *handles) forget(t *table) {
	for file := h.take(t); file != nil; file = h.take(t) {
		_ = file.Close()
	}
}

func (h *handles) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, idle := range h.idle {
		_ = idle.file.Close()
	}
	h.idle, h.closed = nil, true
}
