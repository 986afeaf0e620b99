package bench

import (
	"context"
	"fmt"
	"time"

	"tally/cmd/tally/internal/redisconn"
)

const (
	redialInterval    = 20 * time.Millisecond
	maxOverdueSamples = 10_000
)

// A sender is one client. It has one pipeline under way and never resends.
type sender struct {
	*run
	index   int
	command *command
	conn    *redisconn.Conn // nil after it broke
}

func (s *sender) send(ctx context.Context) error {
	began := time.Since(s.start)
	for turn := 0; ; turn++ {
		if s.Rate > 0 {
			began = s.due(turn)
			if began >= s.Duration {
				return nil
			}
			sleep(ctx, began-time.Since(s.start))
		}
		if !s.connect(ctx) {
			s.recordOverdue(turn)
			return nil
		}
		outcomes, err := s.exchange()
		ended := time.Since(s.start)
		s.record(outcomes, ended-began)
		if err != nil {
			return err
		}
		began = ended
	}
}

// due is when a pipeline should start. Clients take turns, so that the rate is even.
func (s *sender) due(turn int) time.Duration {
	commandsBefore := float64(turn*s.Clients+s.index) * float64(s.Pipeline)
	return time.Duration(commandsBefore / float64(s.Rate) * float64(time.Second))
}

// recordOverdue records the pipelines, from this turn on, that should have been sent by now, with how long
// they have waited. Otherwise a stall at the end of a run would hardly show in its latencies.
func (s *sender) recordOverdue(turn int) {
	now := time.Since(s.start)
	// At a rate far beyond the server's there are too many to take singly.
	step := 1 + int(now.Seconds()*float64(s.Rate))/(s.Clients*s.Pipeline)/maxOverdueSamples
	for ; s.Rate > 0 && s.due(turn+step-1) < min(now, s.Duration); turn += step {
		s.record(Outcomes{Unsent: int64(step * s.Pipeline)}, now-s.due(turn))
	}
}

// connect makes sure of a connection, unless the run is over.
func (s *sender) connect(ctx context.Context) (goOn bool) {
	for s.conn == nil && sleep(ctx, redialInterval) {
		s.conn, _ = s.counters.dial(ctx, s.index) // the wait shows in the next latency
	}
	return ctx.Err() == nil
}

func (s *sender) disconnect() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

func (s *sender) exchange() (outcomes Outcomes, refusal error) {
	for range s.Pipeline {
		s.conn.SendPrepared(s.command.name, s.command.next())
	}
	if s.Wait {
		s.conn.Send("WAIT", "1", "0")
	}
	broken := s.conn.Flush() != nil
	for range s.Pipeline {
		_, err := s.conn.Receive()
		if err == nil {
			outcomes.Acknowledged++
			continue
		}
		switch redisconn.Code(err) {
		case "":
			broken = true
			outcomes.Unknown++
		case "UNKNOWN":
			outcomes.Unknown++
		case "TRYAGAIN":
			outcomes.Refused++
		default:
			refusal = fmt.Errorf("the server refused %s: %w", s.command.name, err)
		}
	}
	if s.Wait {
		if _, err := s.conn.Receive(); err != nil {
			broken = true
			outcomes.Acknowledged, outcomes.Unknown = 0, outcomes.Unknown+outcomes.Acknowledged
		}
	}
	if broken {
		s.disconnect()
	}
	return outcomes, refusal
}
