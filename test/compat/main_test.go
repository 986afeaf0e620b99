// Package compat checks that real nodes answer as Redis does, and as the manual says.
package compat

import (
	"testing"

	"tally/internal/transcript"
	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestTranscriptsThroughAFollower(t *testing.T) {
	addr := rig.Start(t, 3).Follower().Addr()
	transcript.Run(t, func(t *testing.T) transcript.Session { return transcript.Connect(t, addr) })
}
