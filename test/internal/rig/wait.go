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
	deadline := time.Now().Add(Patience)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", Patience, what, err)
		}
		time.Sleep(pollInterval)
	}
}
