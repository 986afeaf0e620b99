// Package identity is the file that says which node a data directory belongs to, and which format it has.
package identity

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"tally/cluster/internal/members"
	"tally/cluster/internal/store/folder"
)

// File is the name of the identity's file.
const File = "identity"

// Format covers all files of the directory. Every later format keeps the
// identity a checked line with a "format" number.
const Format = 2

// Identity is what a node knows of itself apart from raft.
type Identity struct {
	NodeID      string           `json:"node_id"` // never changes: the log and the vote are bound to it
	ClusterID   string           `json:"cluster_id"`
	ClusterName string           `json:"cluster_name,omitempty"`
	Founders    []string         `json:"founders"`
	Boot        uint64           `json:"boot"`
	Restored    bool             `json:"refounded"` // by restore or recover
	Removed     bool             `json:"removed"`
	Outdated    bool             `json:"outdated"` // the directory was found to be an old copy
	Members     []members.Listed `json:"members"`  // the member table as last known

	Repair    members.Repair `json:"repair,omitzero"`
	Replacing bool           `json:"replacing,omitzero"` // the other files are still the damaged node's
	Unsettled int            `json:"unsettled,omitzero"` // repairs since a node in this directory last caught up
}

type record struct {
	Format int `json:"format"`
	Identity
}

// NewID returns 32 random hex digits.
func NewID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// Clone returns a copy that shares nothing.
func (i Identity) Clone() Identity {
	i.Founders, i.Members = slices.Clone(i.Founders), slices.Clone(i.Members)
	return i
}

// Write stores an identity with this build's format, atomically and durably.
func Write(f *folder.Folder, name string, identity Identity) error {
	return folder.WriteLine(f, name, record{Format, identity})
}

// Read returns a stored identity and the directory's format, which is not newer than this build's.
func Read(f *folder.Folder, name string) (_ Identity, format int, _ error) {
	stored, err := folder.ReadLine[record](f, name)
	if stored.Format > Format {
		return Identity{}, 0, fmt.Errorf("data directory %s has format %d, from a newer version of Tally, and this build reads up to %d; run that version or a later one",
			f.Path, stored.Format, Format)
	}
	if err == nil && (stored.Format < 1 || stored.NodeID == "") {
		err = errors.New("no format or node ID")
	}
	if err != nil {
		return Identity{}, 0, f.Unreadable(name, err)
	}
	return stored.Identity, stored.Format, nil
}
