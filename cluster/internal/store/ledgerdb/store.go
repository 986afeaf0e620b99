package ledgerdb

import (
	"bytes"
	"hash/maphash"

	"github.com/cockroachdb/pebble/v2"

	"tally/cluster/internal/store/folder"
	"tally/internal/ledger"
)

// maxBatchBytes bounds the writes that gather before Pebble gets them.
const maxBatchBytes = 1 << 20

// A Store is a ledger.Store. It opens Pebble at its first Set, so a node without a ledger pays nothing for it.
//
// Writes gather in a batch, which is applied at Commit or as soon as a read could see it.
// No view or checkpoint is taken inside a log entry, so none sees half of one.
type Store struct {
	files *Files
	err   error // the first failure; nothing is read or written after it

	batch        pebble.Batch
	seed         maphash.Seed
	batched      map[uint64]struct{} // the hashes of the batch's keys
	batchedRange bool

	applying  folder.Lock // guards the rest against Prepare, and is held while a batch is applied
	db        *database   // nil while the ledger has never held anything
	recording bool
	tail      [][]byte // the batches since Prepare began
}

// NewStore gives an empty ledger.
func (f *Files) NewStore() *Store {
	return &Store{files: f, seed: maphash.MakeSeed(), batched: map[uint64]struct{}{}, applying: folder.NewLock()}
}

// Close lets go of the store's files once its views are closed too. It may wait for the disk.
func (s *Store) Close() {
	if s.err = errClosed; s.db != nil && s.db.holders.Add(-1) == 0 {
		s.db.end()
	}
}

func (s *Store) Set(key, value []byte) {
	_ = s.batch.Set(key, value, nil) // only an indexed batch can fail
	s.wrote(key)
}

func (s *Store) Delete(key []byte) {
	if !s.untouched() {
		_ = s.batch.Delete(key, nil)
		s.wrote(key)
	}
}

func (s *Store) DeleteRange(from, to []byte) {
	if !s.untouched() && bytes.Compare(from, to) < 0 {
		_ = s.batch.DeleteRange(from, to, nil)
		s.batchedRange = true
		s.wrote(from)
	}
}

func (s *Store) untouched() bool { return s.db == nil && s.batch.Empty() }

func (s *Store) wrote(key []byte) {
	s.batched[maphash.Bytes(s.seed, key)] = struct{}{}
	if s.batch.Len() >= maxBatchBytes {
		s.applyBatch()
	}
}

func (s *Store) Commit() error {
	s.applyBatch()
	// An iterator keeps replaced tables on disk.
	if s.db != nil && s.db.enter() == nil {
		s.db.closeLookups()
		s.db.leave()
	}
	return s.err
}

func (s *Store) applyBatch() {
	if s.batch.Empty() {
		return
	}
	if s.err == nil {
		s.err = s.apply(&s.batch)
	}
	s.batch.Reset()
	clear(s.batched)
	s.batchedRange = false
}

func (s *Store) apply(batch *pebble.Batch) (err error) {
	s.applying.Lock()
	defer s.applying.Unlock()
	if s.db == nil {
		if s.db, err = openDatabase(newFileSystem(s.files), false); err != nil {
			return err
		}
	}
	if err := s.db.enter(); err != nil {
		return err
	}
	defer s.db.leave()
	if s.recording {
		s.tail = append(s.tail, bytes.Clone(batch.Repr()))
	}
	s.files.unflushedBytes.Add(int64(batch.Len()))
	s.db.closeLookups() // it would not see the batch
	return s.db.checked(s.db.Apply(batch, pebble.NoSync))
}

func (s *Store) Get(key []byte) (value []byte, found bool, err error) {
	if _, batched := s.batched[maphash.Bytes(s.seed, key)]; batched || s.batchedRange {
		s.applyBatch()
	}
	db := s.db
	if s.err != nil || db == nil {
		return nil, false, s.err
	}
	if err := db.enter(); err != nil {
		return nil, false, err
	}
	defer db.leave()
	if db.lookups == nil {
		if db.lookups, err = db.newLookups(db.DB); err != nil {
			return nil, false, err
		}
	}
	return db.get(db.lookups, key)
}

func (s *Store) Ascend(from, to []byte, visit func(key, value []byte) bool) error {
	return s.scan(ascending(), from, to, visit)
}

func (s *Store) Descend(from, to []byte, visit func(key, value []byte) bool) error {
	return s.scan(descending(), from, to, visit)
}

func (s *Store) scan(way direction, from, to []byte, visit func(key, value []byte) bool) error {
	if s.applyBatch(); s.err != nil || s.db == nil {
		return s.err
	}
	return s.db.scan(s.db.DB, way, from, to, visit)
}

func (s *Store) View() ledger.View {
	if s.applyBatch(); s.err != nil || s.db == nil {
		return ledger.Unreadable{Cause: s.err} // without a cause it is empty
	}
	if err := s.db.enter(); err != nil {
		return ledger.Unreadable{Cause: err}
	}
	defer s.db.leave()
	s.db.holders.Add(1)
	return &view{db: s.db, frozen: s.db.NewSnapshot()}
}
