package remedy

import (
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// stuckSnapshot cuts off a sender whose snapshot stops halfway. Raft reads it on its main loop, with no deadline.
func (s *shared) stuckSnapshot(rpc raft.RPC, next handler) {
	if request, ok := rpc.Command.(*raft.InstallSnapshotRequest); ok {
		rpc.Reader = impatientReader{rpc.Reader, s.Timing.RPC, func() { s.Link.Drop(string(request.ID)) }}
	}
	next(rpc)
}

type impatientReader struct {
	io.Reader
	timeout time.Duration
	cut     func()
}

func (r impatientReader) Read(data []byte) (int, error) {
	defer time.AfterFunc(r.timeout, r.cut).Stop()
	return r.Reader.Read(data)
}
