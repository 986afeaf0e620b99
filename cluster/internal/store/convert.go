package store

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/raft"

	"tally/cluster/internal/store/release1"
	"tally/cluster/internal/store/segments"
	"tally/cluster/internal/store/votes"
	"tally/internal/disk"
)

const (
	convertBatchBytes = humanize.MiByte
	smallFilesBytes   = humanize.MiByte // room for the vote, the manifest and the identity
)

// convert copies raft.db into the files of format 2. Storing the identity
// decides: before that the copies are leftovers, and after it raft.db is one.
func (d *Dir) convert(old *release1.Log, segmentBytes int64) error {
	needed := 2*uint64(segments.SegmentSize(segmentBytes)) + smallFilesBytes // the last segment's rest, and a spare
	if err := inBatches(old, func(_ []*raft.Log, bytes int) error {
		needed += uint64(bytes) + 2*disk.SectorBytes
		return nil
	}); err != nil {
		return err
	}
	needed = (needed + humanize.MiByte - 1) / humanize.MiByte * humanize.MiByte
	d.folder.RemoveIf(isCopy)
	if free, err := d.FreeBytes(); err == nil && free < needed {
		return fmt.Errorf("converting data directory %s to format 2 needs %d MiB of free space, and there is %s; nothing has been changed: free some space, then try again",
			d.folder.Path, needed/humanize.MiByte, humanize.IBytes(free))
	}
	if err := d.copyLogAndVote(old, segmentBytes); err != nil {
		d.folder.RemoveIf(isCopy)
		return err
	}
	d.entries = nil
	if err := errors.Join(old.Close(), d.openLogAndVotes()); err != nil { // which reads the copy back
		return err
	}
	return d.SaveIdentity(d.Identity())
}

func isCopy(name string) bool {
	return name == votes.File || name == segments.File || segments.IsSegment(name)
}

func (d *Dir) copyLogAndVote(old *release1.Log, segmentBytes int64) error {
	err := votes.Create(d.folder, votes.File, old.Vote)
	if err == nil {
		err = segments.Create(d.folder, segments.File, d.owner(), segmentBytes, old.First, d.SnapshotIndex())
	}
	if err != nil {
		return d.folder.Unwritable(err)
	}
	log, err := segments.Open(d.folder, d.owner(), d.SnapshotIndex(), d.SnapshotTerm())
	if err != nil {
		return err
	}
	defer log.Close()
	return inBatches(old, func(batch []*raft.Log, _ int) error { return log.StoreLogs(batch) })
}

// inBatches calls do with all entries, a batch at a time, and with the space that they take in a segment.
func inBatches(old *release1.Log, do func(batch []*raft.Log, bytes int) error) error {
	for index := old.First; index < old.Next(); {
		var batch []*raft.Log
		bytes := 0
		for ; index < old.Next() && bytes < convertBatchBytes; index++ {
			entry := new(raft.Log)
			if err := old.GetLog(index, entry); err != nil {
				return err
			}
			batch, bytes = append(batch, entry), bytes+segments.SpaceFor(entry)
		}
		if err := do(batch, bytes); err != nil {
			return err
		}
	}
	return nil
}
