package rig

import (
	"testing"
	"time"
)

// Patience is how long a wait lasts before it fails the test. It only has to
// tell a hang from a busy machine: a promise about time needs its own check.
const Patience = 90 * time.Second

const pollInterval = 20 * time.Millisecond

// Eventually calls check until it returns nil, and otherwise fails the test
// with the last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	Within(t, Patience, what, check)
}

// Within is Eventually for a promise about time.
func Within(t testing.TB, limit time.Duration, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", limit, what, err)
		}
		time.Sleep(pollInterval)
	}
}

// Throughout requires check to return nil each time that it is called, for that long.
func Throughout(t testing.TB, span time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); time.Since(start) < span; time.Sleep(pollInterval) {
		if err := check(); err != nil {
			t.Fatalf("wanted %s, but after %v: %v", what, time.Since(start).Round(time.Millisecond), err)
		}
	}
}
