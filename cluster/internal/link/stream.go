package link

import (
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// RaftStream returns the link as raft's stream layer, in which a node's address is its ID.
func (l *Link) RaftStream() raft.StreamLayer { return raftStream{l} }

type raftStream struct{ *Link }

func (s raftStream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.raftConns:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s raftStream) Addr() net.Addr { return nodeAddr(s.nodeID) }

func (s raftStream) Dial(nodeID raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.dial(s.ctx, target{channel: channelRaft, nodeID: string(nodeID)})
}

type nodeAddr string

func (nodeAddr) Network() string  { return "tally" }
func (a nodeAddr) String() string { return string(a) }
