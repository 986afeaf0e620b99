package timing

import (
	"testing"
	"time"
)

func TestOrder(t *testing.T) {
	d := Default()
	for why, c := range map[string]struct{ shorter, longer time.Duration }{
		"a voter is free again before a candidate's next round":       {d.PreVote, d.Election},
		"followers are candidates by the time that they stop waiting": {3 * d.Election, d.SilentLeader},
		"a silent leader and two split votes cost clients no error":   {d.SilentLeader + 2*2*d.Election, d.Request},
		"a leader outlasts any pause that its followers wait out":     {d.SilentLeader, d.Lease},
		"a leader that is cut off leaves few requests in doubt":       {d.Lease, d.Request},
		"a stalled leader is replaced within a request":               {d.Stall + 3*d.Election, d.Request},
		"a follower that keeps up is seen to":                         {2*d.Probe + d.Round, d.CaughtUp},
		"status shows a follower's frozen disk in time":               {d.IdleTick + d.CaughtUp + 2*(d.Probe+d.Round), d.StatusLag},
		"status shows the leader's frozen disk in time":               {d.IdleTick + d.Stall + d.Probe + d.Round, d.StatusLag},
		"status shows a broken link between followers in time":        {d.ProbeTimeout + 3*(d.Probe+d.Round), d.StatusLag},
		"a node is not gone for one lost probe":                       {2 * (d.Probe + d.ProbeTimeout), d.Gone},
		"an election doesn't move the master":                         {d.SilentLeader + 2*d.Election + d.Probe, d.Master},
		"a stopping leader has time to hand over":                     {d.Confirm + d.Election, d.Stop},
		"an operator hears why a change was refused":                  {d.Confirm + d.Request, d.Step},
		"a dead node's watches end within a minute":                   {d.AbandonedWatches + d.Step, time.Minute},
	} {
		if c.shorter >= c.longer {
			t.Errorf("%s only if %s is less than %s", why, c.shorter, c.longer)
		}
	}
}
