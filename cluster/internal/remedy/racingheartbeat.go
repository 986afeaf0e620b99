package remedy

import "github.com/hashicorp/raft"

// racingHeartbeat sends every request through the inbox to raft's main loop. Raft would handle heartbeats beside
// it, where one can raise the term while a deposed leader appends, and replicas then differ (hashicorp/raft#695).
type racingHeartbeat struct {
	Transport
	inbox *inbox
}

func (t racingHeartbeat) Consumer() <-chan raft.RPC        { return t.inbox.toRaft }
func (racingHeartbeat) SetHeartbeatHandler(func(raft.RPC)) {}
