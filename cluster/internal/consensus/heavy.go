package consensus

import (
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// heavyEntryBytes is the size from which writing an entry may outlast the leader's lease.
const heavyEntryBytes = 2 << 20

// announce notes an append with a heavy entry, until sent is called.
func (t *transport) announce(id raft.ServerID, request *raft.AppendEntriesRequest) (sent func()) {
	if !slices.ContainsFunc(request.Entries, func(entry *raft.Log) bool { return len(entry.Data) >= heavyEntryBytes }) {
		return func() {}
	}
	beating := new(atomic.Bool)
	t.heavy.Store(id, beating)
	return func() { t.heavy.CompareAndDelete(id, beating) }
}

// heartbeatAside sends a heartbeat without waiting, if the peer is busy with a heavy entry. Heartbeats queue
// behind its disk, so each such entry would otherwise cost the leader its lease. Taking the answer for granted
// is safe, since neither commits nor reads rest on the lease, and it lasts for one attempt of the append.
func (t *transport) heartbeatAside(id raft.ServerID, target raft.ServerAddress, request raft.AppendEntriesRequest) (busy bool) {
	value, _ := t.heavy.Load(id)
	beating, busy := value.(*atomic.Bool)
	if busy && beating.CompareAndSwap(false, true) {
		go func() {
			defer beating.Store(false)
			_ = t.NetworkTransport.AppendEntries(id, target, &request, new(raft.AppendEntriesResponse))
		}()
	}
	return busy
}
