package resp

import (
	"testing"

	"tally/fsm"
	"tally/internal/transcript"
)

func startWithUsers(t *testing.T, config Config) *node {
	t.Helper()
	n := start(t, config)
	n.with(func() {
		_, err := n.apply(fsm.RaiseLevel(fsm.Level))
		must(t, err)
	})
	return n
}

func TestACLTranscripts(t *testing.T) {
	transcript.RunFiles(t, "testdata/*.cases", func(t *testing.T) transcript.Session {
		return transcript.Connect(t, startWithUsers(t, Config{}).addr)
	})
}
