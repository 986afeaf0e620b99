package fsm_test

import (
	"testing"

	"tally/internal/client"
	"tally/internal/transcript"
)

func TestRedisTranscripts(t *testing.T) { transcript.Run(t, newSession) }

func TestOwnTranscripts(t *testing.T) { transcript.RunFiles(t, "testdata/*.cases", newSession) }

// restartingSession restores the machine from its snapshot before every command.
type restartingSession struct{ *session }

func (s restartingSession) Do(args ...string) client.Value {
	s.restart()
	return s.session.Do(args...)
}

func TestTranscriptsHoldAcrossSnapshots(t *testing.T) {
	open := func(t *testing.T) transcript.Session { return restartingSession{newSession(t).(*session)} }
	transcript.Run(t, open)
	transcript.RunFiles(t, "testdata/*.cases", open)
}
