// Package bench puts a counting load on Tally or any Redis, and checks that the counters add up.
// It is the one tool outside cmd/tally/internal, because the suites that measure Tally drive it too.
package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"tally/cmd/tally/internal/redisconn"
	"tally/cmd/tally/internal/remote"
)

// MaxCounters is as many as a name's digits can tell apart.
const MaxCounters = 100_000_000

const countersPerCommand = 1000

type (
	// Server says how to reach the server under load.
	Server = remote.Cluster
	// Options are those of each connection to it.
	Options = redisconn.Options
)

// Counters are the keys of one benchmark. They are addressed by name, never by a pattern, so no other key is touched.
type Counters struct {
	Server   Server
	Workload Workload
	Prefix   string // no key may have it before Create
	Count    int
	// PerCommand is how many counters Create, Total and Remove name at once. Zero means 1,000.
	PerCommand int
	// OnceSeconds is how long the IDs of the workload Once last. No command deletes an ID, so zero means a minute.
	OnceSeconds int

	created         int   // counters from this index on were never written
	atLeast, atMost int64 // bounds on the sum, from all runs so far
}

// NewPrefix returns a key prefix that nobody else has.
func NewPrefix() string { return "bench:" + rand.Text()[:10] + ":" }

func (s *Counters) hash() string { return s.Prefix + "hash" }

func (s *Counters) name(index int) string {
	var digits [indexDigits]byte
	putIndex(digits[:], index)
	if s.Workload == HIncrBy {
		return string(digits[:])
	}
	return s.Prefix + string(digits[:])
}

// Create sets every counter to zero, so that a run measures a steady state.
func (s *Counters) Create(ctx context.Context) error {
	if s.Count < 1 || s.Count > MaxCounters {
		return fmt.Errorf("the number of keys must be from 1 to %d", MaxCounters)
	}
	return s.inChunks(ctx, s.Count, func(conn *redisconn.Conn, names []string) error {
		if s.created == 0 && s.Workload == Limiter {
			if _, err := conn.Do("SCRIPT", "LOAD", limiterScript); err != nil {
				return err
			}
		}
		args := s.verb("MSET", "HSET")
		for _, name := range names {
			args = append(args, name, "0")
		}
		s.created += len(names)
		_, err := conn.Do(args...)
		return err
	})
}

// A Total is the sum of the counters, beside what the replies allow it to be.
type Total struct {
	Sum     int64 `json:"sum"`
	AtLeast int64 `json:"at_least"` // acknowledged increments
	AtMost  int64 `json:"at_most"`  // and those whose outcome is unknown
	Missing int64 `json:"missing_keys"`
	AddsUp  bool  `json:"adds_up"`
}

// Total reads every counter.
func (s *Counters) Total(ctx context.Context) (Total, error) {
	total := Total{AtLeast: s.atLeast, AtMost: s.atMost, Missing: int64(s.created)}
	err := s.inChunks(ctx, s.created, func(conn *redisconn.Conn, names []string) error {
		values, err := conn.Do(slices.Concat(s.verb("MGET", "HMGET"), names)...)
		for _, value := range values.Items {
			if count, err := strconv.ParseInt(value.Text, 10, 64); err == nil {
				total.Sum += count
				total.Missing--
			}
		}
		return err
	})
	total.AddsUp = total.Missing == 0 && total.AtLeast <= total.Sum && total.Sum <= total.AtMost
	return total, err
}

// Remove deletes the counters that Create may have written.
func (s *Counters) Remove(ctx context.Context) error {
	return s.inChunks(ctx, s.created, func(conn *redisconn.Conn, names []string) error {
		_, err := conn.Do(slices.Concat(s.verb("DEL", "HDEL"), names)...)
		return err
	})
}

func (s *Counters) verb(forKeys, forFields string) []string {
	if s.Workload == HIncrBy {
		return []string{forFields, s.hash()}
	}
	return []string{forKeys}
}

// inChunks visits the names of the first count counters. It stops only between chunks, so that no write is left under way.
func (s *Counters) inChunks(ctx context.Context, count int, visit func(*redisconn.Conn, []string) error) error {
	if count == 0 {
		return nil
	}
	conn, err := s.dial(ctx, 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	perCommand := cmp.Or(s.PerCommand, countersPerCommand)
	names := make([]string, 0, perCommand)
	for chunk := 0; chunk < count; chunk += perCommand {
		names = names[:0]
		for index := chunk; index < min(count, chunk+perCommand); index++ {
			names = append(names, s.name(index))
		}
		if err := visit(conn, names); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// dial tries each address once, beginning with the one at index first.
func (s *Counters) dial(ctx context.Context, first int) (*redisconn.Conn, error) {
	failures := &remote.Failures{}
	for i := range s.Server.Addrs {
		addr := s.Server.Addrs[(first+i)%len(s.Server.Addrs)]
		conn, err := redisconn.Dial(ctx, addr, s.Server.Options)
		if err == nil {
			if _, err = conn.Do("PING"); err == nil {
				return conn, nil
			}
			conn.Close()
		}
		failures.Add(addr, err)
	}
	return nil, failures
}
