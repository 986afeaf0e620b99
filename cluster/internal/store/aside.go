package store

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"tally/cluster/internal/store/folder"
	"tally/cluster/internal/store/identity"
	"tally/cluster/internal/store/ledgerdb"
	"tally/cluster/internal/store/segments"
	"tally/internal/disk"
)

const (
	// asidePrefix starts the name of each file of a node that was replaced.
	asidePrefix = "damaged."
	// newFilesBytes is more than an empty node's files take.
	newFilesBytes = 16 << 20
)

// Damage is the error about a file that is not as the node wrote it.
type Damage = folder.Damage

// A Damaged is the locked directory of a node that can't run, but knows who it is.
type Damaged struct {
	folder   *folder.Folder
	identity Identity
	options  Options
}

// OpenDamaged reads only the identity, and fails if that is damaged too.
func OpenDamaged(path string, options Options) (*Damaged, error) {
	if options.Disk == nil {
		options.Disk = disk.Real{}
	}
	f, err := folder.Open(options.Disk, path, func(error) {})
	if err != nil {
		return nil, err
	}
	d := &Damaged{folder: f, options: options}
	if _, err = survey(f); err == nil {
		d.identity, _, err = identity.Read(f, identity.File)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return d, nil
}

// Identity returns that of the damaged node.
func (d *Damaged) Identity() Identity { return d.identity.Clone() }

// SaveIdentity refuses: nothing is written before Replace.
func (*Damaged) SaveIdentity(Identity) error { return errors.ErrUnsupported }

// Close releases the directory.
func (d *Damaged) Close() error { return d.folder.Close() }

// Replace sets the node's files aside, in place of any earlier set, and makes the directory that of an empty node.
//
// Storing the new identity decides. Before it, the old node has all its files. After it, the old ID is gone for
// good, and any opener finishes the work. So no ID ever runs without its own vote and log.
func (d *Damaged) Replace(successor Identity) error {
	f := d.folder
	successor.Replacing = true
	err := removeAside(f)
	if err == nil {
		err = copyFile(f, identity.File, asidePrefix+identity.File)
	}
	if err == nil {
		err = identity.Write(f, identity.File, successor)
	}
	if err != nil {
		return f.Unwritable(err)
	}
	return finishReplacing(f, d.options.SegmentBytes)
}

// finishReplacing does nothing unless a Replace has decided and not ended.
func finishReplacing(f *folder.Folder, segmentBytes int64) error {
	self, _, err := identity.Read(f, identity.File)
	if err != nil || !self.Replacing {
		return err
	}
	if err := moveAside(f); err != nil {
		return f.Unwritable(err)
	}
	self.Replacing = false
	return create(f, self, nil, segmentBytes)
}

func moveAside(f *folder.Folder) error {
	err := f.Sync() // the deciding rename may be a killed process's
	names, unlisted := f.Names()
	for _, name := range names {
		if err == nil && isNodesFile(name) && name != identity.File {
			err = f.Rename(name, asidePrefix+name)
		}
	}
	if err = cmp.Or(err, unlisted); err != nil {
		return err
	}
	// The new node is about to need as much room as the old one had.
	if free, err := f.FreeBytes(); err == nil && free < asideBytes(f)+newFilesBytes {
		return removeAside(f)
	}
	return f.Sync()
}

// RemoveAside deletes the files that a repair has set aside, and reports whether there were any.
func (d *Dir) RemoveAside() (bool, error) {
	if names, err := d.folder.Names(); !slices.ContainsFunc(names, isAside) {
		return false, err
	}
	return true, removeAside(d.folder)
}

func removeAside(f *folder.Folder) error {
	names, err := f.Names()
	for _, name := range names {
		if err == nil && isAside(name) {
			err = f.Remove(name)
		}
	}
	return cmp.Or(err, f.Sync())
}

func asideBytes(f *folder.Folder) (total uint64) {
	names, _ := f.Names()
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !isAside(name) }) {
		if file, err := f.Open(name); err == nil {
			size, _ := file.Size() // a file that can't be measured counts as empty
			total += uint64(size)
			_ = file.Close()
		}
	}
	return total
}

func isNodesFile(name string) bool {
	return slices.Contains(stagedFiles(), name) || segments.IsSegment(name) || ledgerdb.IsTable(name)
}

func isAside(name string) bool {
	former, found := strings.CutPrefix(name, asidePrefix)
	return found && isNodesFile(former)
}

func copyFile(f *folder.Folder, from, to string) error {
	source, err := f.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	size, err := source.Size()
	if err != nil {
		return err
	}
	copied, err := f.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(copied, io.NewSectionReader(source, 0, size)); err == nil {
		err = copied.Sync()
	}
	return errors.Join(err, copied.Close(), f.Sync())
}
