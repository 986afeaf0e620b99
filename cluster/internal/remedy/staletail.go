package remedy

import (
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// staleTail makes raft forget the entries that a snapshot has replaced. The log drops a tail that disagrees with the
// snapshot, but raft keeps the tail's end in memory, and would ask for the snapshot again and again (hashicorp/raft#697).
//
// Raft moves that end back only when an append conflicts with its log. So it is given an append of
// the snapshot's last entry, while the log pretends to hold another entry there, and stores nothing.
type staleTail struct {
	raft.LogStore
	*shared
	inbox     *inbox
	pretendAt atomic.Uint64 // an index, or 0
}

func (t *staleTail) filter(rpc raft.RPC, next handler) {
	request, ok := rpc.Command.(*raft.InstallSnapshotRequest)
	if !ok {
		next(rpc)
		return
	}
	last, _ := t.LastIndex()
	answer := t.inbox.ask(rpc, next)
	if response, ok := answer.Response.(*raft.InstallSnapshotResponse); ok && response.Success {
		t.note("snapshot-installed")
		if last >= request.LastLogIndex {
			t.forget(request)
		}
	}
	rpc.RespChan <- answer
}

func (t *staleTail) forget(snapshot *raft.InstallSnapshotRequest) {
	t.note("snapshot-over-tail")
	t.pretendAt.Store(snapshot.LastLogIndex)
	defer t.pretendAt.Store(0)
	end := []*raft.Log{{Index: snapshot.LastLogIndex, Term: snapshot.LastLogTerm, Type: raft.LogNoop}}
	for t.ctx.Err() == nil && !t.inbox.appended(raft.AppendEntriesRequest{Term: t.raft().CurrentTerm(), Entries: end}) {
	}
}

func (t *staleTail) pretends(index uint64) bool { return index > 0 && index == t.pretendAt.Load() }

func (t *staleTail) GetLog(index uint64, entry *raft.Log) error {
	if t.pretends(index) {
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	}
	return t.LogStore.GetLog(index, entry)
}

func (t *staleTail) DeleteRange(from, to uint64) error {
	if t.pretends(from) {
		return nil
	}
	return t.LogStore.DeleteRange(from, to)
}

func (t *staleTail) StoreLogs(entries []*raft.Log) error {
	if t.pretends(entries[0].Index) {
		return nil
	}
	return t.LogStore.StoreLogs(entries)
}
