package remedy

import (
	"github.com/hashicorp/raft"

	"tally/cluster/internal/link"
)

// deadConns sends again the requests that raft sends only once. Its pooled
// connections die when the peer restarts, and each would cost a round of an election.
type deadConns struct{ Transport }

func (t deadConns) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return link.Resend(pooledConns, func() error { return t.Transport.RequestVote(id, to, request, response) })
}

func (t deadConns) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return link.Resend(pooledConns, func() error { return t.Transport.RequestPreVote(id, to, request, response) })
}
