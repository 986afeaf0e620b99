// Package scenario is the text that describes one run of the simulation: its settings, then its steps.
// A random schedule is a generated scenario. docs/testing.md describes the text.
package scenario

import (
	"fmt"
	"strings"
	"time"
)

// MaxNodes is the number of machines that a scenario can name, n1 to n7.
const MaxNodes = 7

// A Scenario is one run.
type Scenario struct {
	Seed        int64         // for what the steps leave open, such as which node "any" is
	Nodes       int64         // that bootstrap the cluster; the other machines are spare
	ClusterName string        // "none" for a cluster without a name
	Latency     time.Duration // of the network
	SyncTime    time.Duration // of a healthy disk
	ClientPause time.Duration // the most that a client waits between two pipelines

	SnapshotAfterBytes, TrailingEntries, AppendBytes, PieceBytes, SegmentBytes int64

	Steps []Step
}

// defaults are the settings that a text leaves out.
func defaults() Scenario {
	return Scenario{
		Seed: 1, Nodes: 3, ClusterName: "none", Latency: 500 * time.Microsecond, SyncTime: time.Millisecond, ClientPause: 200 * time.Millisecond,
		SnapshotAfterBytes: 32 << 10, TrailingEntries: 32, AppendBytes: 4 << 10, PieceBytes: 1 << 10, SegmentBytes: 32 << 10,
	}
}

// A Step is a fault, an operator's change or a wait. Its verb says which of the other fields it has.
type Step struct {
	After  time.Duration // since the step before
	Verb   Verb
	Nodes  Selector
	Others Selector // the far end of a link
	Word   string   // a kind of request, a moment or an event
	Amount time.Duration
	Count  int64
	For    time.Duration // how long a fault lasts, or an expectation may take; 0 for no end, or the default
}

// A Selector names machines: a comma-separated list of n1 to n7 and of the words below.
type Selector string

// The words of a selector. All and Others stand alone. The rest add machines that the list doesn't hold yet.
const (
	Leader   = "leader"
	Proposer = "proposer" // the leader, if the last await-change saw it propose a configuration
	Follower = "follower" // any machine in use but the leader
	NonVoter = "non-voter"
	Any      = "any"    // any machine in use
	Spare    = "spare"  // a machine that is not in use
	All      = "all"    // every machine in use
	Others   = "others" // every machine but those of the step's first selector
	Same     = "same"   // the machines of the first selector of the last step that had one
)

// Words returns the items of the list.
func (s Selector) Words() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == ',' })
}

// A field is one value of the text, bound to where it is kept.
type field struct {
	name   string
	parse  func(text string) error
	format func() string
}

func (s *Scenario) settings() []field {
	return []field{
		number("seed", &s.Seed, 0, 1<<62),
		number("nodes", &s.Nodes, 1, MaxNodes),
		word("cluster-name", &s.ClusterName, nil),
		duration("latency", &s.Latency, time.Microsecond),
		duration("sync-time", &s.SyncTime, 0),
		duration("client-pause", &s.ClientPause, time.Millisecond),
		number("snapshot-after-bytes", &s.SnapshotAfterBytes, 1, 1<<30),
		number("trailing-entries", &s.TrailingEntries, 1, 1<<30),
		number("append-bytes", &s.AppendBytes, 1, 1<<30),
		number("piece-bytes", &s.PieceBytes, 1, 1<<30),
		number("segment-bytes", &s.SegmentBytes, 1, 1<<30),
	}
}

// String gives the text that Parse reads.
func (s Scenario) String() string {
	var text strings.Builder
	for _, setting := range s.settings() {
		fmt.Fprintln(&text, setting.name, setting.format())
	}
	text.WriteString("\n")
	for _, step := range s.Steps {
		fmt.Fprintf(&text, "+%v %v\n", step.After, step)
	}
	return text.String()
}

// String gives the step without its delay.
func (s Step) String() string {
	words := []string{string(s.Verb)}
	arguments, _ := s.arguments()
	for _, argument := range arguments {
		words = append(words, argument.format())
	}
	if s.For > 0 {
		words = append(words, s.Verb.spanWord(), s.For.String())
	}
	return strings.Join(words, " ")
}
