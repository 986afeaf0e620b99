package store

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// formatVersion covers all files of the directory. Every later format keeps
// the identity a checked line with a "format" number.
const formatVersion = 1

const maxIdentityBytes = 1 << 20

// Identity is what a node knows of itself apart from raft.
type Identity struct {
	NodeID      string   `json:"node_id"` // never changes: the log is bound to it
	ClusterID   string   `json:"cluster_id"`
	ClusterName string   `json:"cluster_name,omitempty"`
	Founders    []string `json:"founders"`
	Boot        uint64   `json:"boot"`
	Refounded   bool     `json:"refounded"` // by restore or recover
	Removed     bool     `json:"removed"`
	Outdated    bool     `json:"outdated"` // the directory was found to be an old copy
	Members     []Member `json:"members"`  // the member table as last known
}

// Member is what a node remembers of a member, itself included, across a restart.
type Member struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	PeerAddr string `json:"peer_addr"`
	Boot     uint64 `json:"boot"`
}

type identityRecord struct {
	Format int `json:"format"`
	Identity
}

// NewID returns 32 random hex digits.
func NewID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

func (i Identity) clone() Identity {
	i.Founders, i.Members = slices.Clone(i.Founders), slices.Clone(i.Members)
	return i
}

// Identity returns a copy of the identity last saved.
func (d *Dir) Identity() Identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity.clone()
}

// SaveIdentity replaces the identity, atomically and durably.
func (d *Dir) SaveIdentity(identity Identity) error {
	d.saving.Lock()
	defer d.saving.Unlock()
	if err := d.health.err(); err != nil {
		return err
	}
	if identity.NodeID != d.Identity().NodeID {
		return errors.New("a node's ID can't change")
	}
	d.folder.tidy()
	if err := d.folder.writeIdentity(identityFile, identity); err != nil {
		return d.health.failWrite(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.identity = identity.clone()
	return nil
}

func (f *folder) writeIdentity(name string, identity Identity) error {
	line, err := encodeLine(identityRecord{Format: formatVersion, Identity: identity})
	if err != nil {
		return err
	}
	if len(line) > maxIdentityBytes {
		return fmt.Errorf("the identity is over %d bytes", maxIdentityBytes)
	}
	const temp = identityFile + tempSuffix
	defer os.Remove(f.file(temp))
	if err := os.WriteFile(f.file(temp), line, 0o600); err != nil {
		return err
	}
	if err := syncPath(f.file(temp)); err != nil {
		return err
	}
	return f.rename(temp, name)
}

func (f *folder) readIdentity(name string) (Identity, error) {
	file, err := os.Open(f.file(name))
	if err != nil {
		return Identity{}, unreadable(f.path, name, err)
	}
	defer file.Close()
	record, err := decodeIdentity(file)
	if record.Format > formatVersion {
		return Identity{}, fmt.Errorf("data directory %s has format %d, from a newer version of Tally, and this build reads up to %d; run that version or a later one",
			f.path, record.Format, formatVersion)
	}
	if err != nil {
		return Identity{}, unreadable(f.path, name, err)
	}
	return record.Identity, nil
}

// decodeIdentity sets the format of any line that passes its checksum, even if the other fields don't fit.
func decodeIdentity(r io.Reader) (record identityRecord, err error) {
	line, err := io.ReadAll(io.LimitReader(r, maxIdentityBytes))
	if err == nil {
		line, err = checkLine(line)
	}
	if err == nil {
		err = json.Unmarshal(line, &record)
	}
	if err == nil && (record.Format < 1 || record.NodeID == "") {
		err = errors.New("no format or node ID")
	}
	return record, err
}
