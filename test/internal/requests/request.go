package requests

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// A Kind says what a request asks for.
type Kind string

// Raft's requests, then the calls that nodes make to each other.
const (
	Heartbeat  Kind = "heartbeat"
	Append     Kind = "append"
	Vote       Kind = "vote"
	Snapshot   Kind = "snapshot"
	TimeoutNow Kind = "timeout-now"
	PreVote    Kind = "pre-vote"

	Describe  Kind = "describe" // a probe
	Propose   Kind = "propose"  // a forwarded batch of writes
	Read      Kind = "read"     // a forwarded batch of reads
	Term      Kind = "term"     // a read confirmation
	Mark      Kind = "mark"
	Digest    Kind = "digest"
	Change    Kind = "change"
	OtherCall Kind = "other-call"
)

// Each is indexed by a request's first byte.
func raftKinds() []Kind { return []Kind{Append, Vote, Snapshot, TimeoutNow, PreVote} }
func callKinds() []Kind {
	return []Kind{OtherCall, Describe, Propose, Read, Term, Mark, Digest, Change}
}

// Kinds lists every kind.
func Kinds() []Kind { return append(append(raftKinds(), Heartbeat), callKinds()...) }

// A Request is what a Rule knows of one. From and To are node IDs.
type Request struct {
	Kind     Kind
	From, To string
}

const (
	helloTag         = 1
	snapshotTag      = 2
	frameHeaderBytes = 5
)

// A hello is the first frame in each direction.
type hello struct {
	Channel string
	Node    string
	Refusal string

	frame []byte
}

func (h hello) opensRaft() bool { return h.Channel == "raft" }

func readHello(r io.Reader) (h hello, err error) {
	if h.frame, err = readFrame(r); err != nil {
		return h, err
	}
	return h, json.Unmarshal(h.frame[frameHeaderBytes:], &h)
}

// readFrame returns a whole frame: a tag byte, a big-endian uint32 length and that many bytes.
func readFrame(r io.Reader) ([]byte, error) {
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, r, frameHeaderBytes); err != nil {
		return nil, err
	}
	_, err := io.CopyN(&frame, r, int64(binary.BigEndian.Uint32(frame.Bytes()[1:])))
	return frame.Bytes(), err
}

func readCall(r *bufio.Reader) (Kind, []byte, error) {
	frame, err := readFrame(r)
	if err != nil || int(frame[0]) >= len(callKinds()) {
		return OtherCall, frame, err
	}
	return callKinds()[frame[0]], frame, nil
}

// readRaft returns a whole request of raft's: a tag byte, a msgpack map and, for a snapshot, its body.
func readRaft(r *bufio.Reader) (Kind, []byte, error) {
	tag, err := r.ReadByte()
	if err != nil {
		return "", nil, err
	}
	if int(tag) >= len(raftKinds()) {
		return "", nil, fmt.Errorf("raft has no request %d", tag)
	}
	var fields struct {
		PrevLogEntry uint64
		Entries      []struct{}
		Size         int64
	}
	whole := bytes.NewBuffer([]byte{tag})
	rest := io.TeeReader(r, whole)
	if err := codec.NewDecoder(rest, &codec.MsgpackHandle{}).Decode(&fields); err != nil {
		return "", nil, err
	}
	kind := raftKinds()[tag]
	if kind == Append && fields.PrevLogEntry == 0 && len(fields.Entries) == 0 {
		kind = Heartbeat
	}
	_, err = io.CopyN(io.Discard, rest, fields.Size)
	return kind, whole.Bytes(), err
}
