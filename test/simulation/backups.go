package simulation

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"tally/cluster"
	"tally/fsm"
)

const (
	backupEvery = 5 * time.Second
	backupsKept = 2
	// backupTime lets faults strike a node while it takes one.
	backupTime = 200 * time.Millisecond
)

// A shelf is the store of automatic backups that all of a cluster's nodes share.
type shelf struct {
	journal *journal
	mu      sync.Mutex
	backups map[string]bool
}

func (s *shelf) plan() cluster.BackupPlan {
	return cluster.BackupPlan{Store: s, Every: backupEvery, Keep: backupsKept}
}

func (s *shelf) Put(ctx context.Context, name string, _ int64, write func(io.Writer) error) error {
	var backup bytes.Buffer
	if err := write(&backup); err != nil {
		return err
	}
	select {
	case <-time.After(backupTime):
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := fsm.New().RestoreWithoutLedger(&backup); err != nil {
		s.journal.violate("the backup " + name + " can't be restored: " + err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backups[name] = true
	return nil
}

func (s *shelf) List(_ context.Context, prefix string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.backups)), func(name string) bool { return !strings.HasPrefix(name, prefix) }), nil
}

func (s *shelf) Remove(_ context.Context, name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.backups, name); len(s.backups) < backupsKept {
		s.journal.violate("too few backups are left without " + name)
	}
	return nil
}

func (*shelf) RemoveUnfinished(context.Context, string, func(string) bool) error { return nil }
func (*shelf) Place(name string) string                                          { return name }

// backupIsRecent reports whether the leader's replica names a backup of this interval or the last, which is in the store.
func (w *world) backupIsRecent() bool {
	state := w.leader.status.State
	stored, _ := w.shelf.List(context.Background(), state.LastBackup.Place)
	return state.ClockMs-state.LastBackup.TimeMs < 2*backupEvery.Milliseconds() && len(stored) == 1
}
