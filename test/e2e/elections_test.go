package e2e

import (
	"testing"
	"time"

	"tally/test/internal/requests"
	"tally/test/internal/rig"
)

func TestVoterThatSleptThroughChangesElectsANodeItNeverKnew(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	a := c.Leader()
	sleeper, removed := c.Others(a)[0], c.Others(a)[1]
	sleeper.Kill()
	newcomer := c.Add()
	newcomer.Restart()
	c.WaitVoters(4)
	a.MustCLI("member", "remove", removed.Name)
	expectStop(t, removed.Wait(), exitRemoved, "removed")
	c.WaitVoters(3)
	a.Do("INCRBY", "hits", "12")

	a.Kill()
	sleeper.Start()
	rig.Within(t, 10*time.Second, "two of three voters to serve", func() error {
		_, err := sleeper.Try("GET", "hits")
		return err
	})
	expect(t, sleeper.Dial(), ":13", "INCR", "hits")
	expect(t, newcomer.Dial(), ":14", "INCR", "hits")
}

func TestRestartedFollowerDoesNotDeposeALeaderThatPausesBriefly(t *testing.T) {
	const pause, rounds = 750 * time.Millisecond, 4
	c := rig.New(t, 3)
	relay := c.Relayed()
	c.Start()
	leader, follower := c.Leader(), c.Follower()
	term, followerID := leader.Term(), follower.Status().ID
	for round := range rounds {
		// The pause begins before the follower has heard from the leader.
		relay.Set(func(r requests.Request) requests.Fate {
			return refuseIf(r.To == followerID && (r.Kind == requests.Heartbeat || r.Kind == requests.Append))
		})
		follower.Kill()
		follower.Start()
		follower.WaitHealthy()
		over := time.After(pause)
		leader.Freeze()
		relay.Heal()
		<-over
		leader.Thaw()
		c.WaitReady()
		follower.Do("INCR", "hits")
		if now := c.Leader().Term(); now != term {
			t.Fatalf("round %d took the term from %d to %d", round, term, now)
		}
	}
}
