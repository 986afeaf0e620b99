package backups

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"tally/cluster/internal/members"
	"tally/fsm"
)

// A Store holds backups by name. Several nodes may use it at once, and it may hold other things too.
type Store interface {
	// Put gives the name all that write writes, durably, or leaves the name as it was.
	// The backup will be smaller than sizeHint.
	Put(ctx context.Context, name string, sizeHint int64, write func(io.Writer) error) error
	// List returns the names that start with prefix.
	List(ctx context.Context, prefix string) ([]string, error)
	// Remove deletes a backup. A name that is free is no error.
	Remove(ctx context.Context, name string) error
	// RemoveUnfinished deletes what Puts that never ended have left, for the names with that prefix that unwanted picks.
	RemoveUnfinished(ctx context.Context, prefix string, unwanted func(name string) bool) error
	// Place gives the path or URL of a name.
	Place(name string) string
}

// A series names one cluster's backups, so that they sort by time.
type series string

const nameLayout = "20060102T150405Z.tally"

func seriesOf(clusterID string) series { return series("tally-" + clusterID + "-") }

func (s series) name(timeMs int64) string {
	return string(s) + time.UnixMilli(timeMs).UTC().Format(nameLayout)
}

func (s series) holds(name string) bool {
	at, err := time.Parse(nameLayout, strings.TrimPrefix(name, string(s)))
	return err == nil && s.name(at.UnixMilli()) == name
}

// take stores a backup and prunes. It calls progress whenever the store has taken something.
func (b *Backups) take(ctx context.Context, self members.Report, progress func()) error {
	snapshot, err := b.config.Snapshot(ctx)
	if err != nil {
		return fmt.Errorf("catching up: %w", err)
	}
	defer snapshot.Close()
	if !b.lacks(snapshot.ClockMs()) {
		return nil // the leader's clock is a moment behind this node's
	}
	store, own := b.config.Store, seriesOf(self.ClusterID)
	name := own.name(b.intervalStart(snapshot.ClockMs()))
	stored, err := store.List(ctx, string(own))
	if err != nil {
		return fmt.Errorf("listing %s: %w", store.Place(""), err)
	}
	isOlder := func(other string) bool { return own.holds(other) && other < name }
	// Drafts go first: they may be what fills the store, and would pile up for as long as no backup succeeds.
	untidy := store.RemoveUnfinished(ctx, string(own), isOlder)
	progress()
	backup := fsm.Backup{TimeMs: snapshot.ClockMs(), Node: self.Name, Place: store.Place(name)}
	// A name that is taken is written again: nobody has said that what it holds is whole and durable.
	write := func(w io.Writer) error { return snapshot.Write(watchedWriter{ctx, w, progress}) }
	if err := store.Put(ctx, name, b.config.SizeHint(), write); err != nil {
		return fmt.Errorf("writing %s: %w", backup.Place, err)
	}
	b.config.Logger.Info("took a backup", "place", backup.Place, "index", snapshot.Index())
	snapshot.Close()
	b.change(func(said *members.Backups) {
		b.learn(backup)
		said.FailedMs, said.Problem = 0, ""
	})
	older := slices.DeleteFunc(stored, func(other string) bool { return !isOlder(other) })
	if err := cmp.Or(b.prune(ctx, older, progress), untidy); err != nil {
		return fmt.Errorf("deleting old backups: %w", err)
	}
	return nil
}

// prune deletes the oldest of the backups before one that this node has just stored.
func (b *Backups) prune(ctx context.Context, older []string, progress func()) error {
	slices.Sort(older)
	for ; b.config.Keep > 0 && len(older) >= b.config.Keep; older = older[1:] {
		if err := b.config.Store.Remove(ctx, older[0]); err != nil {
			return err
		}
		progress()
	}
	return nil
}

// A watchedWriter ends with its context, and reports each write that gets through.
type watchedWriter struct {
	ctx      context.Context
	to       io.Writer
	progress func()
}

func (w watchedWriter) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	defer w.progress()
	return w.to.Write(data)
}
