package simulation

import (
	"maps"
	"slices"
	"time"
)

// statusLag is how long status may go on promising what a fault has ended.
const statusLag = 3 * time.Second

// recentVoters are those of a configuration from which a status may still stem.
type recentVoters struct {
	ids    []string
	seenAt time.Time
}

// noteFailure keeps track of how long a machine has been certainly of no use as a voter.
func (w *world) noteFailure(m *machine) {
	c := m.condition.Load()
	isolated := !slices.ContainsFunc(w.machines, func(other *machine) bool {
		cut := c.links[other.index].Cut && other.condition.Load().links[m.index].Cut
		return other != m && other.inUse && !cut
	})
	track := func(since *time.Time, holds bool) {
		if !holds {
			*since = time.Time{}
		} else if since.IsZero() {
			*since = time.Now()
		}
	}
	track(&m.isolatedSince, isolated)
	track(&m.failedSince, isolated || !m.alive() || c.paused || c.diskHung)
}

func pastStatusLag(since time.Time) bool { return !since.IsZero() && time.Since(since) > statusLag }

// checkPromises requires that no status promises more than has been so within statusLag.
func (w *world) checkPromises(running []*machine) {
	for _, voters := range w.voterSets() {
		w.recentVoters[votersKey(voters)] = recentVoters{voters, time.Now()}
	}
	maps.DeleteFunc(w.recentVoters, func(_ string, recent recentVoters) bool { return pastStatusLag(recent.seenAt) })
	tolerated, hasSoleVoter := 0, false
	for _, recent := range w.recentVoters {
		sound := slices.DeleteFunc(slices.Clone(recent.ids), func(id string) bool {
			m := w.machineOf(id)
			return pastStatusLag(w.lostAt[id]) || m != nil && pastStatusLag(m.failedSince)
		})
		tolerated = max(tolerated, len(sound)-quorum(len(recent.ids)))
		hasSoleVoter = hasSoleVoter || len(recent.ids) == 1
	}
	for _, m := range running {
		switch {
		case m.condition.Load().paused: // nobody could ask it
		case m.status.FailuresTolerated > tolerated:
			w.violate("%s promises to tolerate %d failures, but for %v it has been %d at most", m, m.status.FailuresTolerated, statusLag, tolerated)
		case m.status.Serving && pastStatusLag(m.isolatedSince) && !hasSoleVoter:
			w.violate("%s promises to serve, but has been cut off for %v", m, statusLag)
		}
	}
}
