package submit

import (
	"context"
	"time"
)

const (
	// A wait lasts as long as a batch takes, and this much for each client that has to be answered and heard.
	gatherPerClient = 40 * time.Microsecond
	maxGatherWait   = 25 * time.Millisecond
	// Each wait merges one more group of clients, and there are seldom more than three.
	maxGatherMisses = 3
	maxGatherRest   = 512 // batches
	// A batch this many times slower than usual ends a rest: it has left clients with a backlog to send.
	stallFactor = 4
)

// A gatherer holds a batch back for the clients that have just been answered. Busy clients otherwise fall into
// groups that take turns, and each group pays for syncs of its own.
//
// Clients that keep their own pace would only be delayed. They show by not coming in time, or by still arriving
// after the batch has left; each time, the gatherer rests for twice as many batches.
type gatherer struct {
	held           bool // the last batch was held back until it was complete
	misses         int  // such batches in a row that left many out all the same
	rest, nextRest int
}

// gather waits until the queue holds as many requests as were answered, beside those that the batch left out.
func (g *gatherer) gather(ctx context.Context, q *queue, answered, leftOut int, took, usual time.Duration) {
	if took > max(stallFactor*usual, maxGatherWait) {
		g.rest = 0
	}
	if g.held && leftOut <= answered/8 {
		g.misses, g.nextRest = 0, g.nextRest/2
	} else if g.held {
		g.misses++
	}
	g.held = false
	switch expected := answered + leftOut; {
	case g.misses == maxGatherMisses:
		g.backOff()
	case g.rest > 0:
		g.rest--
	case expected > 1:
		ctx, cancel := context.WithTimeout(ctx, min(usual+time.Duration(answered)*gatherPerClient, maxGatherWait))
		defer cancel()
		if g.held = q.await(ctx, expected); !g.held {
			g.backOff()
		}
	}
}

func (g *gatherer) backOff() {
	g.misses, g.rest, g.nextRest = 0, g.nextRest, min(2*g.nextRest+1, maxGatherRest)
}
