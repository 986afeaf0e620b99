package disk

import (
	"errors"

	"tally/internal/boltfile"
)

const recordKey = "record"

// A boltRecord is a raft-boltdb file with one key.
type boltRecord struct{ *boltfile.File }

func (d realDir) CreateRecord(name string, value []byte) error {
	file, err := boltfile.Create(d.path(name))
	if err != nil {
		return err
	}
	return errors.Join(file.Set(recordKey, value), file.Close())
}

func (d realDir) OpenRecord(name string) (Record, []byte, error) {
	file, err := boltfile.Open(d.path(name))
	if err != nil {
		return nil, nil, err
	}
	value, err := file.Get(recordKey)
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return boltRecord{file}, value, nil
}

func (r boltRecord) Store(value []byte) error { return r.Set(recordKey, value) }
