// Package clock gives the time with which a leader stamps entries. It runs on the monotonic
// clock, and follows the machine's wall clock only while the other voters bear that out.
package clock

import (
	"slices"
	"sync"
	"time"

	"tally/cluster/internal/members"
)

// ToleranceMs is how far a wall clock may be from the voters' common time and still be followed.
const ToleranceMs = 1000

// A Sample is one voter's two clocks at one moment.
type Sample struct {
	WallMs   int64
	SteadyMs int64 // what its Clock makes of the time
}

// A Clock is safe for concurrent use.
type Clock struct {
	wallMs  func() int64
	elapsed func() time.Duration // monotonic

	mu      sync.Mutex
	offset  time.Duration // steady time less elapsed
	checked bool          // a quorum has had its say at least once
	floorMs int64         // the latest time known to have been stamped,
	floorAt time.Duration // and when that was
}

// New returns a clock that starts at the wall clock's time.
func New(wallMs func() int64) *Clock {
	start := time.Now()
	return newClock(wallMs, func() time.Duration { return time.Since(start) })
}

func newClock(wallMs func() int64, elapsed func() time.Duration) *Clock {
	c := &Clock{wallMs: wallMs, elapsed: elapsed}
	c.set(wallMs())
	return c
}

// Describe adds this node's two clocks to its report.
func (c *Clock) Describe(self *members.Report, _ []members.Peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	self.WallMs, self.SteadyMs = c.wallMs(), c.steadyMs()
}

// Observe adjusts the clock if a quorum of the voters answers.
func (c *Clock) Observe(view members.View) {
	var others []Sample
	for _, m := range view.Members {
		if m.Suffrage == members.Voter && m.Report.Running && m.ID != view.Self.NodeID {
			others = append(others, Sample{m.Report.WallMs, m.Report.SteadyMs})
		}
	}
	if voters := view.Voters(members.Any); voters > 0 && len(others)+1 >= members.Quorum(voters) {
		c.Adjust(others)
	}
}

// Adjust compares the clock with current samples of other voters, which must form a quorum with this node.
func (c *Clock) Adjust(others []Sample) {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := Sample{WallMs: c.wallMs(), SteadyMs: c.steadyMs()}
	timeMs := common(append(slices.Clip(others), own))
	if distance(own.WallMs, timeMs) <= ToleranceMs {
		timeMs = own.WallMs
	}
	// Reading two clocks is never exact, so small corrections would only add jitter.
	if distance(own.SteadyMs, timeMs) > 1 {
		c.set(timeMs)
	}
	c.checked = true
}

// Checked reports whether Adjust has been called. Until then the time must not be stamped.
func (c *Clock) Checked() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.checked
}

// Resume tells a new leader's clock the latest stamp in the log.
func (c *Clock) Resume(stampMs int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.floorMs, c.floorAt = stampMs, c.elapsed()
}

// NowMs returns the time to stamp. If the log is ahead of the true time, it runs on from there at
// nine tenths of the speed until the two meet: standing still would keep every window from ending.
func (c *Clock) NowMs() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := c.elapsed()
	if steadyMs := (c.offset + elapsed).Milliseconds(); steadyMs >= c.floorMs+(elapsed-c.floorAt).Milliseconds()*9/10 {
		c.floorMs, c.floorAt = steadyMs, elapsed
	}
	return c.floorMs + (elapsed-c.floorAt).Milliseconds()*9/10
}

func (c *Clock) steadyMs() int64  { return (c.offset + c.elapsed()).Milliseconds() }
func (c *Clock) set(timeMs int64) { c.offset = time.Duration(timeMs)*time.Millisecond - c.elapsed() }

// common is the median of the wall clocks. Where they have no majority, the earliest steady clock
// decides, as it has not jumped, and being late expires nothing.
func common(samples []Sample) int64 {
	earliestSteadyMs := samples[0].SteadyMs
	var times []int64
	for _, sample := range samples {
		times = append(times, sample.WallMs)
		earliestSteadyMs = min(earliestSteadyMs, sample.SteadyMs)
	}
	if len(times) == 1 {
		return earliestSteadyMs
	}
	if len(times)%2 == 0 {
		times = append(times, earliestSteadyMs)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// Off reports whether a node's wall clock is too far from the common time to be followed.
func Off(node members.Report) bool { return distance(node.WallMs, node.SteadyMs) > 2*ToleranceMs }

func distance(aMs, bMs int64) int64 { return max(aMs-bMs, bMs-aMs) }
