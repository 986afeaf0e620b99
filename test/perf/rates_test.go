package perf

import (
	"testing"

	"tally/cmd/tally/bench"
	"tally/test/internal/rig"
)

func startLeader(t *testing.T) (addr string) { return rig.Start(t, 3).Leader().Addr() }

func againstRedis(what, atLeast string, clients, pipeline int) func(*testing.T) []finding {
	return func(t *testing.T) []finding {
		return []finding{compare(what, atLeast,
			plainIncr(t, "Tally", startLeader(t)).with(clients, pipeline),
			newPeer(t).with(clients, pipeline),
			plainIncr(t, "lone Redis", startSyncingRedis(t)).with(clients, pipeline))}
	}
}

func throughFollower(what string, clients, pipeline int) func(*testing.T) []finding {
	return func(t *testing.T) []finding {
		c := rig.Start(t, 3)
		defer func(before int64) {
			if highestTerm(c) != before {
				t.Error("leadership has moved, so the sides were not what they are called")
			}
		}(highestTerm(c))
		return []finding{compare(what+", through a follower", "0.7",
			plainIncr(t, "follower", c.Follower().Addr()).with(clients, pipeline),
			plainIncr(t, "leader", c.Leader().Addr()).with(clients, pipeline))}
	}
}

func hotKeys(t *testing.T) []finding {
	return []finding{
		againstIncr(t, "One hot key", "1.0", bench.Incr, 1),
		againstIncr(t, "HINCRBY on one hash of 100,000 fields", "1.0", bench.HIncrBy, spreadKeys),
	}
}

func getAgainstIncr(t *testing.T) []finding {
	return []finding{againstIncr(t, "Linearizable GET", "2", bench.Get, spreadKeys)}
}

func limiterAgainstIncr(t *testing.T) []finding {
	return []finding{againstIncr(t, "Fixed-window limiter by EVALSHA", "0.5", bench.Limiter, spreadKeys)}
}

func onceAgainstIncr(t *testing.T) []finding {
	return []finding{againstIncr(t, "ONCE around INCR", "0.7", bench.Once, spreadKeys)}
}

// againstIncr gives each side a cluster of its own, so that neither pays for the other's data.
func againstIncr(t *testing.T, what, atLeast string, workload bench.Workload, keys int) finding {
	return compare(what, atLeast, newSide(t, string(workload), startLeader(t), workload, keys), plainIncr(t, "plain INCR", startLeader(t)))
}
