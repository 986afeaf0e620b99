package perf

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// pauseAfter stops one leader after another while a client of a follower counts.
func pauseAfter(signal, target string, stop func(*rig.Node)) func(*testing.T) []finding {
	return func(t *testing.T) []finding {
		c := rig.Start(t, 3)
		var pauses sample
		var failed int
		for range *kills {
			c.WaitVoters(3)
			leader, conn := c.Leader(), c.Follower().Dial()
			stopped := make(chan struct{})
			var longest time.Duration
			counting := make(chan error, 1)
			go func() {
				last := time.Now()
				for after := 0; after < 100; {
					_, err := conn.Do("INCR", "hits")
					if rig.IsOutage(err) && time.Since(last) < rig.Patience {
						failed++
						continue
					}
					if err != nil {
						counting <- err
						return
					}
					longest, last = max(longest, time.Since(last)), time.Now()
					select {
					case <-stopped:
						after++
					default:
					}
				}
				counting <- nil
			}()
			// The signal falls at a random point between heartbeats.
			time.Sleep(time.Second + rand.N(time.Second/2))
			stop(leader)
			close(stopped)
			if err := <-counting; err != nil {
				t.Fatal(err)
			}
			t.Logf("pause %v", longest)
			pauses = append(pauses, longest.Seconds())
			leader.Kill() // if it was only frozen
			c.Start()
		}
		return []finding{{"Pause for a survivor's client after " + signal + " of the leader", target,
			pauses.spread(" s"), fmt.Sprintf("%d times, %d error replies", *kills, failed)}}
	}
}

func electionsUnderLoad(t *testing.T) []finding {
	c := rig.Start(t, 3)
	s := plainIncr(t, "Tally", c.Leader().Addr()).with(500, 16)
	s.load.Duration = time.Duration(*minutes * float64(time.Minute))
	before := highestTerm(c)
	result := s.run(t.Context(), s.load)
	elections := highestTerm(c) - before
	s.check()
	return []finding{{fmt.Sprintf("Elections in %g minutes at full load", *minutes), "none", strconv.FormatInt(elections, 10),
		fmt.Sprintf("500 clients, pipelines of 16: %.1fk/s, p99 %.0f ms, max %.0f ms, %d errors",
			result.PerSecond/1000, result.LatencyMs.P99, result.LatencyMs.Max, result.Refused+result.Unknown)}}
}

func highestTerm(c *rig.Cluster) (term int64) {
	for _, n := range c.Nodes {
		term = max(term, n.Term())
	}
	return term
}
