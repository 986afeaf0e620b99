// Package events sends numbered events under ONCE, and checks that each counts once.
package events

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// LifetimeSeconds is how long the IDs last: 35 days.
const LifetimeSeconds = 35 * 86400

// ID gives 16 bytes in the 36 characters of a UUID.
func ID(id [16]byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// A Series is the events that add 1 each to a counter of their own. They are first sent in the order of their
// numbers, from 0, so event n must always get the reply n+1. A Series belongs to one goroutine.
type Series struct {
	Key string
	// Padding is how many random bytes each event leaves in the log and in its receipt, to make a ledger grow quickly.
	// It needs feature level 2.
	Padding int
	Sent    int // how many events have been acknowledged
}

func (s *Series) command(number int) []string {
	seed := sha256.Sum256(binary.AppendUvarint([]byte(s.Key), uint64(number)))
	once := []string{"ONCE", ID([16]byte(seed[:])), "EX", strconv.Itoa(LifetimeSeconds)}
	if s.Padding == 0 {
		return append(once, "INCR", s.Key)
	}
	padding := make([]byte, s.Padding*3/4)
	_, _ = rand.NewChaCha8(seed).Read(padding) // it never fails
	return append(once, "ATOMIC", "2", "INCR", s.Key, "4", "SET", s.Key+":padding", base64.StdEncoding.EncodeToString(padding), "GET")
}

// A Miscount is a reply that no correct cluster gives.
type Miscount struct{ Number, Got int }

func (m Miscount) Error() string { return fmt.Sprintf("event %d got the count %d", m.Number, m.Got) }

// Try sends the events from from up to but not including to, until the first error.
func (s *Series) Try(n *rig.Node, from, to int) error {
	conn, err := n.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	for pipeline := min(1000, 1+(256<<10)/(1+s.Padding)); from < to && err == nil; from += pipeline {
		err = s.pipe(conn, from, min(from+pipeline, to))
	}
	return err
}

func (s *Series) pipe(conn *client.Conn, from, to int) error {
	for number := from; number < to; number++ {
		conn.Send(s.command(number)...)
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	for number := from; number < to; number++ {
		reply, err := conn.Receive()
		if err != nil {
			return err
		}
		if len(reply.Items) > 0 {
			reply = reply.Items[0]
		}
		if reply.Int != int64(number)+1 {
			return Miscount{number, int(reply.Int)}
		}
		s.Sent = max(s.Sent, number+1)
	}
	return nil
}

// Send sends further events, which have to succeed.
func (s *Series) Send(t testing.TB, n *rig.Node, count int) {
	t.Helper()
	if err := s.Try(n, s.Sent, s.Sent+count); err != nil {
		t.Fatalf("sending events through %s: %v", n.Name, err)
	}
}

// Check sends every event again, and requires its first reply and an unchanged counter.
func (s *Series) Check(t testing.TB, n *rig.Node) {
	t.Helper()
	if err := s.Try(n, 0, s.Sent); err != nil {
		t.Fatalf("repeating events through %s: %v", n.Name, err)
	}
	if total := n.Counter(s.Key); total != int64(s.Sent) {
		t.Fatalf("%d events were sent, and %s counts %d", s.Sent, n.Name, total)
	}
}
