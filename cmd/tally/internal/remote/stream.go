package remote

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strconv"

	"golang.org/x/sync/errgroup"

	"tally/cmd/tally/internal/export"
	"tally/cmd/tally/internal/redisconn"
	"tally/internal/reply"
	"tally/snapshot"
)

// Backup describes a backup that was received whole.
type Backup struct {
	Node   string `json:"node"`
	Index  uint64 `json:"index"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Backup writes a backup to out, checking it on the way. After an error, what out holds is useless.
func (c Cluster) Backup(ctx context.Context, out io.Writer) (Backup, error) {
	received, receiver := io.Pipe()
	var check errgroup.Group
	check.Go(func() error {
		err := snapshot.Verify(received)
		received.CloseWithError(err)
		return err
	})
	sum := sha256.New()
	end, err := c.stream(ctx, io.MultiWriter(receiver, sum, out), "BACKUP")
	receiver.CloseWithError(err)
	if checkErr := check.Wait(); err == nil {
		err = checkErr
	}
	return Backup{Node: end.node, Index: end.index, Bytes: end.count, SHA256: hex.EncodeToString(sum.Sum(nil))}, err
}

// Export writes the counters to out, whole rows at a time, and returns the number of rows.
func (c Cluster) Export(ctx context.Context, out io.Writer, options export.Options) (rows int64, err error) {
	args := []string{"EXPORT", "FORMAT", string(options.Format), "MATCH", options.Match}
	if options.DB != export.AllDatabases {
		args = append(args, "DB", strconv.Itoa(options.DB))
	}
	if options.AtMs != nil {
		args = append(args, "AT", strconv.FormatInt(*options.AtMs, 10))
	}
	if options.RequireSealed {
		args = append(args, "REQUIRE", "SEALED")
	}
	end, err := c.stream(ctx, out, args...)
	return end.count, err
}

type streamEnd struct {
	node  string
	index uint64
	count int64
}

// stream copies a subcommand's bulk strings to out, up to the array that only a whole stream has.
func (c Cluster) stream(ctx context.Context, out io.Writer, args ...string) (streamEnd, error) {
	node, err := c.Connect(ctx)
	if err != nil {
		return streamEnd{}, err
	}
	defer node.Close()
	end, err := receiveStream(node.Conn, out, args...)
	if failure, ours := errors.AsType[outputError](err); ours {
		return end, failure.error
	}
	if err != nil {
		return end, node.explain(err)
	}
	end.node = node.Status.Name
	return end, nil
}

// An outputError is a failure to write what was received.
type outputError struct{ error }

func receiveStream(conn *redisconn.Conn, out io.Writer, args ...string) (streamEnd, error) {
	piece, err := conn.Do(append([]string{"TALLY"}, args...)...)
	for ; err == nil && piece.Kind == reply.KindBulk; piece, err = conn.Receive() {
		if _, err := io.WriteString(out, piece.Text); err != nil {
			return streamEnd{}, outputError{err}
		}
	}
	if err != nil {
		return streamEnd{}, err
	}
	if len(piece.Items) != 2 {
		return streamEnd{}, errors.New("the stream has a malformed end")
	}
	return streamEnd{index: uint64(piece.Items[0].Int), count: piece.Items[1].Int}, nil
}

// AwaitCurrent waits until the node behind conn has applied every acknowledged write. A read would not do, since
// the leader answers it. An export does, in every release and for every user, and this one is all but empty.
func AwaitCurrent(conn *redisconn.Conn) error {
	_, err := receiveStream(conn, io.Discard, "EXPORT", "MATCH", "")
	return err
}
