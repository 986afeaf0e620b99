package remedy

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// shortLease gives raft a lease longer than its election timeout, which NewRaft refuses. With a short one, a leader
// steps down whenever the machine stalls. NewRaft asks for the local address after checking the settings and before copying them.
type shortLease struct {
	Transport
	settings *raft.Config
	lease    time.Duration
}

func (t shortLease) LocalAddr() raft.ServerAddress {
	t.settings.LeaderLeaseTimeout = t.lease
	return t.Transport.LocalAddr()
}

// Bootstrap gives a running node with an empty log its cluster's first entry, the way that a leader would.
// BootstrapCluster would refuse the lease.
func (r *Raft) Bootstrap(ctx context.Context, first *raft.Log) error {
	return Await(ctx, func() (err error) {
		err = errors.New("the cluster's first entry could not be stored")
		r.inbox.between(func() {
			if r.inbox.appended(raft.AppendEntriesRequest{Term: first.Term, Entries: []*raft.Log{first}}) {
				err = nil
			}
		})
		return err
	})
}
