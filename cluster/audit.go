package cluster

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"time"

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

// auditRefounding records a restore or a recovery. No client asks for those, so the record names the system's user.
func auditRefounding(machine *fsm.Machine, action string) error {
	name := strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname() // a record without it is better than no cluster
	stats := machine.Stats()
	event := fsm.AuditEvent{
		Actor: actor.Actor{User: name + "@" + host}, Action: action,
		Details: []string{fmt.Sprint("index=", stats.Index), "time=" + time.UnixMilli(stats.ClockMs).UTC().Format(time.RFC3339)},
	}
	return machine.AuditRefounding(event, time.Now().UnixMilli())
}
