package simulation

import (
	"fmt"
	"slices"
	"time"

	"tally/test/internal/history"
	"tally/test/simulation/scenario"
)

// electionDuringChange is the one rare path that the director counts, and not a node.
const electionDuringChange = "election-during-membership-change"

// A Report is what came of one scenario.
type Report struct {
	Figures
	Violation string // empty if there was none
	Log       string // of all nodes and steps; given after a violation, or on request
}

// Figures count what one or more runs did.
type Figures struct {
	Runs            int
	Abandoned       int // runs in which a majority was wiped, so that only safety was checked
	Simulated       time.Duration
	Faults          map[scenario.Verb]int // that took effect
	Events          map[string]int        // rare paths
	Operations      history.Counts
	Comparisons     int // of two replicas' states
	Recoveries      int // checks of liveness that passed, with the one at the end of each run
	SlowestRecovery time.Duration
}

// NewFigures returns the figures of no run.
func NewFigures() Figures { return Figures{Faults: map[scenario.Verb]int{}, Events: map[string]int{}} }

// Add adds the figures of other runs.
func (f *Figures) Add(other Figures) {
	for verb, count := range other.Faults {
		f.Faults[verb] += count
	}
	for event, count := range other.Events {
		f.Events[event] += count
	}
	f.Runs += other.Runs
	f.Abandoned += other.Abandoned
	f.Simulated += other.Simulated
	f.Operations.Answered += other.Operations.Answered
	f.Operations.Unknown += other.Operations.Unknown
	f.Operations.Refused += other.Operations.Refused
	f.Comparisons += other.Comparisons
	f.Recoveries += other.Recoveries
	f.SlowestRecovery = max(f.SlowestRecovery, other.SlowestRecovery)
}

// FaultCount is the number of faults of all kinds.
func (f Figures) FaultCount() (sum int) {
	for _, count := range f.Faults {
		sum += count
	}
	return sum
}

// Unreached returns the rare paths that a long run must take, and that these runs never took.
func (f Figures) Unreached() []string {
	return slices.DeleteFunc([]string{
		"snapshot-installed", "snapshot-over-tail", "stale-snapshot", "batch-resent", "entries-refused",
		"vote-outside-configuration", "non-voter-campaign", "early-campaign", "late-timeout-now", "appends-lost",
		"repair-waits", "repaired", electionDuringChange,
		revocationHeld, journalFollowed, amendmentRecorded,
	}, func(event string) bool { return f.Events[event] > 0 })
}

func (f Figures) String() string {
	return fmt.Sprintf("runs=%d abandoned=%d faults=%d operations=%d unknown=%d refused=%d comparisons=%d recoveries=%d slowest-recovery=%v simulated=%v",
		f.Runs, f.Abandoned, f.FaultCount(), f.Operations.Answered, f.Operations.Unknown, f.Operations.Refused,
		f.Comparisons, f.Recoveries, f.SlowestRecovery.Round(10*time.Millisecond), f.Simulated.Round(time.Second))
}
