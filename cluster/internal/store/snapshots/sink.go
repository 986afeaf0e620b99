package snapshots

import (
	"bufio"
	"errors"
	"io"
	"io/fs"

	"tally/cluster/internal/store/ledgerdb"
)

var errCanceled = errors.New("the snapshot was canceled")

// A Sink takes a snapshot from raft, which may end it more than once. This node's own comes through
// SetLedger and Write. The leader's comes through ReadFrom, since raft stores it with io.Copy.
type Sink struct {
	store    *Store
	draft    *draft
	ledger   *ledgerdb.Checkpoint // held until the end
	name, id string
	ended    bool
	err      error // how it ended
}

// ID names the snapshot to raft.
func (s *Sink) ID() string { return s.id }

// SetLedger comes before the first Write. It writes the listing to out, which is the sink or leads to it.
func (s *Sink) SetLedger(ledger *ledgerdb.Checkpoint, out io.Writer) error {
	if s.ended {
		return fs.ErrClosed
	}
	ledger.Hold()
	s.ledger = ledger
	return ledger.WriteListing(out)
}

// Write takes the next part of the stream.
func (s *Sink) Write(data []byte) (int, error) {
	if s.ended {
		return 0, fs.ErrClosed
	}
	n, err := s.draft.Write(data)
	if err != nil {
		s.end(s.store.folder.FailWrite(err))
	}
	return n, s.err
}

// ReadFrom takes all that another node's Opened gives.
func (s *Sink) ReadFrom(source io.Reader) (int64, error) {
	in := bufio.NewReaderSize(source, 64<<10)
	listing, err := ledgerdb.ReadListing(in)
	if err != nil {
		return 0, err
	}
	ledger, err := s.store.tables.Receive(listing, in)
	if err != nil {
		return 0, err
	}
	defer ledger.Release()
	out := whileRoom{s}
	if err := s.SetLedger(ledger, out); err != nil {
		return 0, err
	}
	n, err := io.Copy(out, in)
	return listing.Bytes + ledger.TableBytes() + n, err
}

// whileRoom ends a transfer before it fills the disk: another program may have taken the room that there was at its start.
type whileRoom struct{ sink *Sink }

func (w whileRoom) Write(data []byte) (int, error) {
	if err := w.sink.store.tables.Room(int64(len(data))); err != nil {
		return 0, err
	}
	return w.sink.Write(data)
}

// Close makes it the stored snapshot.
func (s *Sink) Close() error {
	if !s.ended {
		s.end(s.store.keep(s.draft, s.name, s.ledger))
	}
	return s.err
}

// Cancel drops it, unless it has been closed.
func (s *Sink) Cancel() error {
	if !s.ended {
		s.end(errCanceled)
	}
	return nil
}

func (s *Sink) end(err error) {
	s.ended, s.err = true, err
	_ = s.draft.Close()
	if err != nil {
		_ = s.store.folder.Remove(s.name)
	}
	s.ledger.Release()
}
