package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"tally/cluster/internal/members"
)

// protocolVersion tags each hello.
const protocolVersion = 1

var errNotPeer = errors.New("not Tally's peer protocol, or only one of the two nodes has a --cluster-secret")

// A channel is what a connection is for.
type channel string

const (
	channelRaft  channel = "raft"
	channelCall  channel = "call"
	channelProbe channel = "probe" // open to nodes of any cluster, and only for MethodDescribe
)

// hello is the first frame in each direction.
type hello struct {
	Channel     channel `json:"channel"`
	Node        string  `json:"node"`
	Cluster     string  `json:"cluster"`
	ClusterName string  `json:"cluster_name,omitempty"`
	Wanted      string  `json:"wanted,omitempty"`  // the node that the dialer means to reach
	Refusal     string  `json:"refusal,omitempty"` // why the acceptor hangs up
}

// refusal says why a node that introduces itself as h turns a caller away, or "" if it doesn't.
func (h hello) refusal(caller hello) string {
	switch {
	case caller.Channel == channelProbe:
		return ""
	case caller.Channel != channelRaft && caller.Channel != channelCall:
		return "unknown channel"
	case caller.Wanted != h.Node:
		return "another node has this address"
	case h.Cluster == "":
		return "this node is not in a cluster yet"
	case caller.Cluster != h.Cluster:
		return "this node is in another cluster"
	case !members.NamesAgree(caller.ClusterName, h.ClusterName):
		return "this node has another --cluster-name"
	}
	return ""
}

func writeHello(w io.Writer, h hello) error {
	payload, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return writeFrame(w, protocolVersion, payload)
}

func readHello(r io.Reader) (hello, error) {
	var h hello
	version, payload, err := readFrame(r, maxHelloBytes)
	if err == nil {
		err = json.Unmarshal(payload, &h)
	}
	if err != nil {
		return h, fmt.Errorf("%w: %w", errNotPeer, err)
	}
	if version != protocolVersion {
		return h, fmt.Errorf("peer protocol %d, but this node speaks %d", version, protocolVersion)
	}
	return h, nil
}

// introduce is the dialer's half of the handshake.
func introduce(conn io.ReadWriter, self hello) error {
	if err := writeHello(conn, self); err != nil {
		return err
	}
	answer, err := readHello(conn)
	switch {
	case err != nil:
		return err
	case answer.Refusal != "":
		return fmt.Errorf("refused: %s", answer.Refusal)
	case self.Channel != channelProbe && (answer.Node != self.Wanted || answer.Cluster != self.Cluster):
		return errors.New("another node answered")
	}
	return nil
}

// admit is the acceptor's half. It reports whether the caller was let in.
func admit(conn io.ReadWriter, self hello) (caller hello, admitted bool, err error) {
	if caller, err = readHello(conn); err != nil {
		return caller, false, err
	}
	self.Refusal = self.refusal(caller)
	return caller, self.Refusal == "", writeHello(conn, self)
}
