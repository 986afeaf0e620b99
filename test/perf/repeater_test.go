package perf

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// A repeater is a side whose 50 clients repeat any commands.
type repeater struct {
	t          *testing.T
	name, addr string
	turn       func(random *rand.Rand) [][]string // the commands that count as one
	pipeline   int                                // turns in each
	wait       bool                               // for a replica, after each pipeline
}

func dial(t *testing.T, addr string) *client.Conn {
	conn, err := client.Dial(t.Context(), addr, client.Options{Timeout: rig.Patience})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (r repeater) label() string { return r.name }

func (r repeater) perSecond(atMost time.Duration) float64 {
	var conns [50]*client.Conn
	for i := range conns {
		conns[i] = dial(r.t, r.addr)
	}
	var turns atomic.Int64
	var clients errgroup.Group
	started, length := time.Now(), min(atMost, runTime())
	for _, conn := range conns {
		clients.Go(func() error {
			defer conn.Close()
			random := rand.New(rand.NewPCG(rand.Uint64(), 0))
			for time.Since(started) < length {
				var commands [][]string
				for range r.pipeline {
					commands = append(commands, r.turn(random)...)
				}
				if r.wait {
					commands = append(commands, []string{"WAIT", "1", "0"})
				}
				if err := exchange(conn, commands); err != nil {
					return err
				}
				turns.Add(int64(r.pipeline))
			}
			return nil
		})
	}
	if err := clients.Wait(); err != nil {
		r.t.Fatalf("%s: %v", r.name, err)
	}
	return float64(turns.Load()) / time.Since(started).Seconds()
}

// exchange sends one pipeline, and gives its first error.
func exchange(conn *client.Conn, commands [][]string) error {
	for _, command := range commands {
		conn.Send(command...)
	}
	err := conn.Flush()
	for i := 0; i < len(commands) && err == nil; i++ {
		_, err = conn.Receive()
	}
	return err
}
