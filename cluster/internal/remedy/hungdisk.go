package remedy

import (
	"errors"

	"github.com/hashicorp/raft"
)

var errStalled = errors.New("withheld: the leader's disk is stalled")

// hungDisk silences a leader whose disk has stalled. Raft would go on heartbeating, and so go on leading (hashicorp/raft#503).
type hungDisk struct {
	*hangUp
	*shared
}

func (t hungDisk) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if t.Stalled() {
		t.endConns() // or its followers would wait for it
		return errStalled
	}
	return t.Transport.AppendEntries(id, to, request, response)
}
