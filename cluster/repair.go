package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"tally/cluster/internal/formation"
	"tally/cluster/internal/link"
	"tally/cluster/internal/members"
	"tally/cluster/internal/repair"
	"tally/cluster/internal/store"
	"tally/cluster/internal/timing"
	"tally/fsm"
	"tally/internal/disk"
)

// Damage is why a node stops, or doesn't start, when a file of its data directory is not as it wrote it.
type Damage = store.Damage

const lockPatience = time.Minute

// Repair makes a damaged node's directory that of a new, empty member of the same cluster, and keeps the old files
// beside the new. The node must be closed. Repair waits, with nothing changed, until it has seen the cluster's leader
// commit without the node. After nil, start the node again. After an error, it must stop.
func Repair(waiting context.Context, config Config, damage *Damage) error {
	if err := config.Check(); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(waiting)
	s := &startup{Node: &Node{config: config.withDefaults(), timing: timing.Default(), stop: stop}, ctx: ctx}
	defer func() { _ = s.stopParts() }()

	var dir *store.Damaged
	cause, standInID := repair.Cause(damage), store.NewID()
	err := s.connect(waiting, func(options store.Options) (_ formation.Store, linkID string, err error) {
		// A damaged disk may hang too, and the closed node keeps its lock until its last write returns.
		s.timing.Await(waiting, lockPatience, func() bool {
			dir, err = store.OpenDamaged(config.DataDir, options)
			return !errors.Is(err, disk.ErrLocked)
		})
		if errors.Is(err, disk.ErrLocked) {
			err = fmt.Errorf("a write has hung for a minute, so change the disk: %w", damage)
		}
		if err != nil {
			return nil, "", cmp.Or(waiting.Err(), err)
		}
		s.closers = append(s.closers, dir.Close)
		return dir, standInID, repairable(dir.Identity(), damage)
	})
	if err != nil {
		return err
	}
	self, log := s.formation.Self(), s.config.Logger
	s.peers.Answer(func(string) members.Report { return repair.StandIn(self, standInID, cause) })
	log.Error("the data directory is damaged, and will be replaced once the cluster has shown that it can do without it", "cause", cause)
	leader, err := repair.Await(ctx, repair.Config{Self: self, Admit: s.formation.Admit, Peers: s.peers, Call: s.link.Call, Timing: s.timing, Logger: log})
	if err != nil {
		return err
	}
	log.Warn("the leader commits without this node, which sets its files aside and joins as a new member", "leader", leader.Name, "event", "repaired")
	return dir.Replace(repair.Successor(dir.Identity(), leader, cause))
}

func repairable(id store.Identity, damage *Damage) error {
	switch {
	case id.ClusterID == "":
		return fmt.Errorf("this node has no cluster to be repaired from: %w", damage)
	case id.Unsettled >= repair.MaxUnsettled:
		return fmt.Errorf("%d repairs in a row have not held, so change the disk: %w", id.Unsettled, damage)
	}
	return nil
}

// followUpRepair records a repair once the new member has caught up, and gives up the old files if the disk runs short.
// What fails is tried again at the next call.
func (s *startup) followUpRepair() {
	id, self := s.dir.Identity(), s.health.Latest().Self
	if id.Unsettled > 0 && self.CaughtUp && s.auditRepair(id.Repair) == nil {
		s.fail(s.formation.Settle())
	}
	if id.Repair != (members.Repair{}) && self.DiskLow {
		if found, err := s.dir.RemoveAside(); found {
			s.config.Logger.Warn("deleting the damaged files, for lack of disk", "error", err)
		}
	}
}

// auditRepair gives the event an ID that is the same after a restart, so that it is recorded once.
func (s *startup) auditRepair(r members.Repair) error {
	if s.machine.Level() < fsm.UsersLevel {
		return nil
	}
	event := fsm.AuditEvent{ID: xxh3.HashString(r.OldID) | 1, Action: "member repair", Details: []string{s.config.Name, "replaces=" + r.OldID, r.Cause}}
	_, err := s.router.Ask(s.ctx, s.timing.Step, link.MethodPropose, event.Encode())
	return err
}
