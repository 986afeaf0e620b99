package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"tally/cmd/tally/internal/export"
	"tally/fsm"
	"tally/internal/actor"
	"tally/internal/reply"
)

// MaxJobDuration limits a backup, an export or a verification: its snapshot keeps alive whatever has changed since.
const MaxJobDuration = time.Hour

func (a *Admin) backup(ctx context.Context, _ []string, out io.Writer) error {
	return a.stream(ctx, a.backups, out, func(snapshot *fsm.Snapshot, pieces *pieceWriter) (int64, error) {
		if err := a.admitBackup(ctx, snapshot); err != nil {
			return 0, err
		}
		err := snapshot.Write(pieces)
		return pieces.sentBytes, err
	})
}

func (a *Admin) export(ctx context.Context, args []string, out io.Writer) error {
	options, err := parseExport(args)
	if err != nil {
		return err
	}
	return a.stream(ctx, a.exports, out, func(snapshot *fsm.Snapshot, pieces *pieceWriter) (int64, error) {
		if err := allow(ctx, snapshot, "EXPORT"); err != nil {
			return 0, err
		}
		options.Rights = snapshot.RightsOf(actor.From(ctx))
		rows, err := export.Write(pieces, snapshot, options)
		if errors.Is(err, export.ErrNotSealed) || errors.Is(err, fsm.ErrUnknownPast) {
			return 0, errorReply(CodeRefused + " " + err.Error())
		}
		return rows, err
	})
}

func parseExport(args []string) (export.Options, error) {
	options := export.Options{Format: export.CSV, Match: "*", DB: export.AllDatabases}
	if len(args)%2 != 0 {
		return options, errSyntax
	}
	for ; len(args) > 0; args = args[2:] {
		switch value := args[1]; strings.ToUpper(args[0]) {
		case "MATCH":
			options.Match = value
		case "FORMAT":
			options.Format = export.Format(strings.ToLower(value))
			if options.Format != export.CSV && options.Format != export.JSONL {
				return options, errorReply("ERR FORMAT must be csv or jsonl")
			}
		case "REQUIRE":
			if options.RequireSealed = strings.EqualFold(value, "sealed"); !options.RequireSealed {
				return options, errSyntax
			}
		case "AT":
			atMs, err := strconv.ParseInt(value, 10, 64)
			if err != nil || atMs < 0 {
				return options, errorReply("ERR AT takes Unix milliseconds")
			}
			options.AtMs = &atMs
		case "DB":
			db, err := strconv.Atoi(value)
			if err != nil || db < 0 || db >= fsm.Databases {
				return options, errorReply("ERR DB index is out of range")
			}
			options.DB = db
		default:
			return options, errSyntax
		}
	}
	return options, nil
}

// stream sends what produce makes of a current snapshot, as any number of bulk strings. Only a whole stream
// ends with an array: the snapshot's log index, and the count that produce returned.
func (a *Admin) stream(ctx context.Context, slots *semaphore.Weighted, out io.Writer,
	produce func(*fsm.Snapshot, *pieceWriter) (count int64, err error),
) error {
	if !slots.TryAcquire(1) {
		return errBusy
	}
	defer slots.Release(1)

	quorumCtx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	snapshot, err := a.node.Snapshot(quorumCtx)
	if err != nil {
		return err
	}
	defer snapshot.Close()

	ctx, cancel = context.WithTimeoutCause(ctx, MaxJobDuration, fmt.Errorf("a stream may take %s at most", MaxJobDuration))
	defer cancel()
	count, err := produce(snapshot, &pieceWriter{ctx: ctx, out: out})
	if err != nil {
		return err
	}
	return send(out, reply.Int(reply.Int(reply.Array(nil, 2), int64(snapshot.Index())), count))
}

var errBusy = errorReply(fmt.Sprintf("%s this node is already running %d such jobs; try later, or another node", CodeBusy, maxJobsOfAKind))

// A pieceWriter sends each write as one bulk string, until its context ends.
type pieceWriter struct {
	ctx       context.Context
	out       io.Writer
	frame     []byte
	sentBytes int64
}

func (w *pieceWriter) Write(piece []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	w.frame = reply.Bulk(w.frame[:0], piece)
	if err := send(w.out, w.frame); err != nil {
		return 0, err
	}
	w.sentBytes += int64(len(piece))
	return len(piece), nil
}
