package cluster

import (
	"context"
	"crypto/rand"
	"encoding/binary"

	"tally/cluster/internal/link"
	"tally/fsm"
	"tally/internal/actor"
)

// Audit puts an event into the audit trail, and returns once it is committed. The context names the user who asked,
// if any did. While this node's replica is at feature level 1 there is no trail, and nothing is recorded.
func (n *Node) Audit(ctx context.Context, action string, details ...string) error {
	if n.machine.Level() < fsm.UsersLevel {
		return nil
	}
	var random [8]byte
	_, _ = rand.Read(random[:]) // which never fails
	event := fsm.AuditEvent{ID: binary.BigEndian.Uint64(random[:]) | 1, Actor: actor.From(ctx), Action: action, Details: details}
	_, err := n.router.Ask(ctx, n.timing.Step, link.MethodPropose, event.Encode())
	return err
}
