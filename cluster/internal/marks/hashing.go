package marks

import (
	"context"
	"hash"
	"sync/atomic"

	"tally/cluster/internal/members"
)

// Hashing is the progress of the digests under way, which read all of the ledger.
type Hashing struct{ bytes atomic.Int64 }

// Describe adds it to this node's report.
func (h *Hashing) Describe(self *members.Report, _ []members.Peer) { self.HashedBytes = h.bytes.Load() }

// A digest counts what it hashes, and gives up when its context ends.
type digest struct {
	hash.Hash
	ctx     context.Context
	hashing *Hashing
	bytes   int64
}

func (d *digest) Write(data []byte) (int, error) {
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	d.bytes += int64(len(data))
	d.hashing.bytes.Add(int64(len(data)))
	return d.Hash.Write(data)
}
