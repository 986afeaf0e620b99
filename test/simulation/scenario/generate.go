package scenario

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	stepsPerScenario = 400
	// farJump outlasts every window and ONCE ID.
	farJump = 72 * time.Hour
)

// weights say how often each verb comes up, in a scenario that has it.
func weights() []weighted {
	return []weighted{
		{Crash, 1.5}, {PowerLoss, 1}, {Stop, 0.3}, {Pause, 6}, {Wipe, 0.5}, {CrashAt, 0.3}, {PowerLossAt, 0.7},
		{JumpClock, 4}, {Move, 0.1}, {Swap, 0.1}, {Stranger, 0.15},
		{SlowDisk, 5}, {HangDisk, 5}, {LowDisk, 0.25}, {FillDisk, 0.25}, {Damage, 0.5},
		{Isolate, 5}, {Cut, 4}, {CutOneWay, 5}, {Delay, 6}, {LosePackets, 0.5}, {Reset, 7},
		{Lose, 1}, {LoseAnswers, 1}, {Hold, 4}, {Repeat, 6}, {Reorder, 5},
		{Join, 1}, {Remove, 1}, {Demote, 1.5}, {Promote, 1.5}, {Transfer, 3},
	}
}

type weighted struct {
	verb   Verb
	weight float64
}

type generator struct {
	*rand.Rand
	mix         []weighted
	expectEvery int // steps, for each check of liveness
	nearlyIdle  bool
	meanGap     time.Duration
	longRate    float64 // how many faults in a second outlast every timeout
	// Only one clock jumps far: the cluster would believe a majority.
	farClock Selector
}

// Generate returns the random scenario of a seed. Each seed has its own thresholds, and its own mix:
// a fault that is frequent in one is absent from the next, as it could mask what others bring out.
func Generate(seed int64) Scenario {
	g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), expectEvery: 100}
	s := Scenario{
		Seed: seed, Nodes: oneOf[int64](g, 1, 3, 3, 3, 3, 3, 3, 3, 5, 5), ClusterName: oneOf(g, "none", "prod"),
		Latency: g.between(100*time.Microsecond, 2*time.Millisecond), SyncTime: g.between(100*time.Microsecond, 5*time.Millisecond),
		TrailingEntries:    oneOf[int64](g, 1, 1, 4, 32),
		SnapshotAfterBytes: 1 << 10 << g.IntN(8), AppendBytes: 256 << g.IntN(8), PieceBytes: 128 << g.IntN(6), SegmentBytes: 8 << 10 << g.IntN(4),
	}
	g.meanGap, g.longRate = g.between(20*time.Millisecond, 80*time.Millisecond), oneOf(g, 0.03, 0.08, 0.25)
	// The operations keep in step with the faults, whatever the number of nodes.
	s.ClientPause = time.Duration(max(3, s.Nodes)) * (5*time.Millisecond + g.meanGap*2/3).Round(time.Millisecond)
	if g.IntN(8) == 0 { // the state stays small, so that a snapshot follows every few entries
		s.ClientPause, s.SnapshotAfterBytes, s.TrailingEntries, g.nearlyIdle = 20*time.Second, 1<<10, 1, true
	}
	g.farClock = Selector(NodeName(g.IntN(int(s.Nodes))))
	withRequests := g.IntN(2) == 0
	if g.IntN(4) == 0 { // the members change all the time, and faults outlast several changes
		g.mix = []weighted{{Join, 5}, {Remove, 3}, {Demote, 4}, {Promote, 5}}
		g.longRate, g.expectEvery = 0.4, g.expectEvery/2
	}
	for fixed := len(g.mix); len(g.mix) < fixed+4; {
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

// lifetime is mostly short, so that the cluster gets work done between faults. About one in two seconds can cause an election.
func (g generator) lifetime() time.Duration {
	switch draw := g.Float64() / g.meanGap.Seconds(); {
	case draw < g.longRate:
		return g.between(3*time.Second, 10*time.Second)
	case draw < g.longRate+0.5:
		return g.between(400*time.Millisecond, 3*time.Second)
	}
	return g.between(15*time.Millisecond, 200*time.Millisecond)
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

// steps draws one step, or a few that belong together.
func (g generator) steps() []Step {
	gap := time.Duration(g.ExpFloat64() * float64(g.meanGap)).Round(time.Millisecond)
	if g.IntN(g.expectEvery) == 0 {
		return []Step{{After: gap, Verb: oneOf(g, ExpectMajority, ExpectMajorityAlone, ExpectMajorityAlone)}}
	}
	if g.nearlyIdle && g.IntN(50) == 0 {
		return g.strandTail()
	}
	step := g.step(g.verb())
	step.After = gap
	if step.Verb == Isolate && step.For > time.Second && g.IntN(2) == 0 {
		// Clients that write would all be stuck by the time that a read could be stale.
		reads := Step{After: gap, Verb: ReadOnly, Nodes: Leader, For: step.For}
		step.After, step.Nodes = 100*time.Millisecond, Same
		return []Step{reads, step}
	}
	if step.Verb == PowerLoss && g.IntN(2) == 0 {
		// Appends are surely unsynced, and the nodes that lose them may go on without the rest.
		stall := Step{After: gap, Verb: HangDisk, Nodes: oneOf[Selector](g, "any,any", "leader,follower", "leader,follower"), For: 200 * time.Millisecond}
		step.After, step.Nodes = g.between(30*time.Millisecond, 150*time.Millisecond), Same
		return []Step{stall, step, {Verb: Isolate, Nodes: Same, For: g.between(time.Second, 5*time.Second)}}
	}
	if step.Verb == Damage {
		return append([]Step{step}, g.revealDamage(step.For)...)
	}
	if step.Verb.changesMembers() && g.IntN(2) == 0 {
		return append([]Step{step, {Verb: AwaitChange}}, g.interruptChange()...)
	}
	return []Step{step}
}

// interruptChange strikes the leader while its new configuration is on its way to the others, or has only just reached some.
func (g generator) interruptChange() []Step {
	lasting := g.between(time.Second, 5*time.Second)
	switch g.IntN(4) {
	case 0:
		return []Step{{Verb: oneOf(g, Crash, PowerLoss, Isolate), Nodes: Proposer, For: lasting}}
	case 1, 2:
		return []Step{{After: g.between(5*time.Millisecond, 100*time.Millisecond), Verb: ExpectMajorityWithout, Nodes: Proposer}}
	}
	// Only the member whom it concerns gets it.
	return []Step{{Verb: Isolate, Nodes: Same + "," + Proposer, For: 100 * time.Millisecond}, {After: 50 * time.Millisecond, Verb: PowerLoss, Nodes: Proposer, For: lasting}}
}

// revealDamage mostly restarts the damaged nodes, since a running one reads little. Some then fail in the midst of their repair.
func (g generator) revealDamage(lasting time.Duration) []Step {
	restart := Step{Verb: Crash, Nodes: Same, For: 10 * time.Millisecond}
	trap := Step{Verb: oneOf(g, CrashAt, PowerLossAt), Nodes: Same, Word: oneOf(g, MomentRepair, MomentIdentity, MomentCompaction), For: lasting}
	return []Step{restart, trap}[:g.IntN(3)]
}

// strandTail has a leader die with many entries that nobody else has: each batch that is sent again adds one.
func (g generator) strandTail() []Step {
	const building = 400 * time.Millisecond
	return []Step{
		{Verb: ExpectMajority},
		{Verb: Reorder, Nodes: All, Others: All, Word: "propose", Amount: time.Millisecond, For: building},
		{Verb: Lose, Nodes: Leader, Others: Others, Word: "append", For: building},
		{After: building, Verb: Crash, Nodes: Same, For: g.between(600*time.Millisecond, 1500*time.Millisecond)},
	}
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
	case Damage:
		s.Nodes, s.Word, s.For = oneOf(g, s.Nodes, s.Nodes, "any,any", "leader,any"), oneOf(g, files()...), g.between(time.Second, 10*time.Second)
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
		s.Nodes, s.Others, s.Word = All, All, oneOf(g, "snapshot", "snapshot", "snapshot", "vote", "pre-vote", "timeout-now", "change")
		s.For = g.between(time.Second, 6*time.Second)
	}
	if s.Verb != Lose && s.Verb != LoseAnswers {
		s.Amount = g.between(10*time.Millisecond, 5*time.Second)
	}
}
