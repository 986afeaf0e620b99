package scenario

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	stepsPerScenario    = 200
	stepsPerExpectation = 30
	// farJump outlasts every window and ONCE ID.
	farJump = 72 * time.Hour
)

// weights say how often each verb comes up, in a scenario that has it.
func weights() []weighted {
	return []weighted{
		{Crash, 4}, {PowerLoss, 3}, {Stop, 1}, {Pause, 5}, {Wipe, 1}, {CrashAt, 1}, {PowerLossAt, 2},
		{JumpClock, 3}, {Move, 0.5}, {Swap, 0.5}, {Stranger, 0.5},
		{SlowDisk, 5}, {HangDisk, 4}, {LowDisk, 1}, {FillDisk, 1},
		{Isolate, 4}, {Cut, 4}, {CutOneWay, 5}, {Delay, 5}, {LosePackets, 1}, {Reset, 5},
		{Lose, 2}, {LoseAnswers, 2}, {Hold, 4}, {Repeat, 5}, {Reorder, 4},
		{Join, 2}, {Remove, 2}, {Demote, 2}, {Promote, 2}, {Transfer, 3},
	}
}

type weighted struct {
	verb   Verb
	weight float64
}

type generator struct {
	*rand.Rand
	mix       []weighted
	meanGap   time.Duration
	longShare float64 // of the faults, which outlast every timeout
	// Only one clock jumps far: the cluster would believe a majority.
	farClock Selector
}

// Generate returns the random scenario of a seed. Each seed has its own thresholds, and its own mix:
// a fault that is frequent in one is absent from the next, as it could mask what others bring out.
func Generate(seed int64) Scenario {
	g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	s := Scenario{
		Seed: seed, Nodes: oneOf[int64](g, 1, 3, 3, 3, 3, 3, 3, 3, 5, 5), ClusterName: oneOf(g, "none", "prod"),
		Latency: g.between(100*time.Microsecond, 2*time.Millisecond), SyncTime: g.between(100*time.Microsecond, 5*time.Millisecond),
		ClientPause:        g.between(60*time.Millisecond, 250*time.Millisecond),
		SnapshotAfterBytes: 4 << 10 << g.IntN(5), AppendBytes: 256 << g.IntN(8), PieceBytes: 128 << g.IntN(6), SegmentBytes: 8 << 10 << g.IntN(4),
	}
	g.meanGap, g.longShare = g.between(80*time.Millisecond, 250*time.Millisecond), oneOf(g, 0.01, 0.03, 0.08)
	g.farClock = Selector(NodeName(g.IntN(int(s.Nodes))))
	withRequests := g.IntN(2) == 0
	for len(g.mix) < 4 {
		for _, w := range weights() {
			if g.IntN(3) > 0 && (withRequests || !w.verb.TouchesRequests()) {
				g.mix = append(g.mix, weighted{w.verb, w.weight * oneOf(g, 0.5, 1, 1, 3)})
			}
		}
	}
	// The other scenarios harm the bootstrap too.
	if g.IntN(4) > 0 {
		s.Steps = append(s.Steps, Step{Verb: ExpectService, Nodes: All})
	}
	for len(s.Steps) < stepsPerScenario {
		s.Steps = append(s.Steps, g.steps()...)
	}
	return s
}

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// between draws a time of which each order of magnitude is as likely, rounded so that it reads well.
func (g generator) between(least, most time.Duration) time.Duration {
	drawn := time.Duration(float64(least) * math.Pow(float64(most)/float64(least), g.Float64()))
	return drawn.Round(time.Duration(math.Pow(10, math.Floor(math.Log10(float64(drawn)))-1)))
}

func (g generator) lifetime() time.Duration {
	switch draw := g.Float64(); {
	case draw < g.longShare:
		return g.between(3*time.Second, 10*time.Second)
	case draw < 0.2:
		return g.between(400*time.Millisecond, 3*time.Second)
	}
	return g.between(20*time.Millisecond, 400*time.Millisecond)
}

func (g generator) verb() Verb {
	total := 0.0
	for _, w := range g.mix {
		total += w.weight
	}
	draw := g.Float64() * total
	for _, w := range g.mix {
		if draw -= w.weight; draw < 0 {
			return w.verb
		}
	}
	return g.mix[0].verb
}

// steps draws one step, or two that belong together.
func (g generator) steps() []Step {
	gap := time.Duration(g.ExpFloat64() * float64(g.meanGap)).Round(time.Millisecond)
	if g.IntN(stepsPerExpectation) == 0 {
		return []Step{{After: gap, Verb: oneOf(g, ExpectMajority, ExpectMajorityAlone)}}
	}
	step := g.step(g.verb())
	step.After = gap
	if step.Verb == Isolate && step.For > time.Second && g.IntN(2) == 0 {
		// Clients that write would all be stuck by the time that a read could be stale.
		reads := Step{After: gap, Verb: ReadOnly, Nodes: Leader, For: step.For}
		step.After, step.Nodes = 100*time.Millisecond, Same
		return []Step{reads, step}
	}
	return []Step{step}
}

func (g generator) step(verb Verb) Step {
	s := Step{Verb: verb, Nodes: oneOf[Selector](g, Leader, Follower, Any, Any), For: g.lifetime()}
	switch verb {
	case Crash, PowerLoss, Pause, Isolate:
		s.Nodes = oneOf(g, s.Nodes, s.Nodes, s.Nodes, s.Nodes, s.Nodes, "any,any", "leader,any")
		if verb != Isolate && g.IntN(12) == 0 {
			s.Nodes = All
		}
	case CrashAt, PowerLossAt:
		s.Word = oneOf(g, moments()...)
	case JumpClock:
		if s.Amount = g.between(10*time.Millisecond, 2*time.Second); g.IntN(3) == 0 {
			s.Nodes, s.Amount = g.farClock, farJump
		}
		s.Amount *= oneOf[time.Duration](g, 1, -1)
	case SlowDisk:
		s.Amount = g.between(5*time.Millisecond, 200*time.Millisecond)
	case Cut, CutOneWay, LosePackets, Reset, Delay:
		s.Others = oneOf[Selector](g, Any, Any, Others)
		if g.IntN(3) == 0 {
			s.Nodes, s.Others = Follower, Leader
		}
		if verb == Delay {
			s.Amount = g.between(2*time.Millisecond, 200*time.Millisecond)
		}
	case Lose, LoseAnswers, Hold, Repeat, Reorder:
		g.aimAtRequests(&s)
	case Swap:
		s.Others = Any
	case Join:
		s.Nodes = Spare
	case Promote:
		s.Nodes = NonVoter
	}
	switch verb {
	case Reset, Join, Remove, Demote, Promote, Transfer:
		s.For = 0
	case Stranger, CrashAt, PowerLossAt, LowDisk, FillDisk: // these take a while to be noticed
		s.For = g.between(300*time.Millisecond, 3*time.Second)
	}
	return s
}

func (g generator) aimAtRequests(s *Step) {
	s.Others, s.Word = Others, oneOf(g, Some, Some, Some, "append", "heartbeat", "propose", "read", "term", "describe")
	if g.IntN(4) == 0 { // these are rare, so the fault waits for them everywhere
		s.Nodes, s.Others, s.Word = All, All, oneOf(g, "snapshot", "snapshot", "vote", "pre-vote", "timeout-now", "change")
		s.For = g.between(time.Second, 6*time.Second)
	}
	if s.Verb != Lose && s.Verb != LoseAnswers {
		s.Amount = g.between(10*time.Millisecond, 5*time.Second)
	}
}
