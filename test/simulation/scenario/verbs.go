package scenario

import (
	"time"

	"tally/test/internal/requests"
)

// A Verb says what a step does.
type Verb string

// Faults of processes and machines.
const (
	Crash       Verb = "crash"
	PowerLoss   Verb = "power-loss"
	Stop        Verb = "stop" // gracefully
	Pause       Verb = "pause"
	Wipe        Verb = "wipe"
	CrashAt     Verb = "crash-at" // the next such moment
	PowerLossAt Verb = "power-loss-at"
	JumpClock   Verb = "jump-clock"
	Move        Verb = "move"     // to an address that is free
	Swap        Verb = "swap"     // addresses
	Stranger    Verb = "stranger" // a node of another cluster takes the address
)

// Faults of disks.
const (
	SlowDisk Verb = "slow-disk"
	HangDisk Verb = "hang-disk"
	LowDisk  Verb = "low-disk"  // below the node's reserve
	FillDisk Verb = "fill-disk" // to the last byte
	Damage   Verb = "damage"    // a byte of a file
)

// Faults of links. Isolate and Cut work in both directions, the others from the first selector to the second.
const (
	Isolate     Verb = "isolate"
	Cut         Verb = "cut"
	CutOneWay   Verb = "cut-one-way"
	Delay       Verb = "delay"
	LosePackets Verb = "lose-packets"
	Reset       Verb = "reset"
)

// Faults of whole requests.
const (
	Lose        Verb = "lose"
	LoseAnswers Verb = "lose-answers"
	Hold        Verb = "hold"
	Repeat      Verb = "repeat"
	Reorder     Verb = "reorder"
)

// An operator's changes.
const (
	Join     Verb = "join"
	Remove   Verb = "remove"
	Demote   Verb = "demote"
	Promote  Verb = "promote"
	Transfer Verb = "transfer"
)

// Steps that are no faults. While one waits, the schedule stands still, and no fault ends.
const (
	ReadOnly              Verb = "read-only"    // the nodes' clients only read
	AwaitChange           Verb = "await-change" // until the leader has appended a configuration, if one is due
	Heal                  Verb = "heal"
	ExpectMajority        Verb = "expect-majority"         // heal just a majority, which must serve
	ExpectMajorityAlone   Verb = "expect-majority-alone"   // and cut it off from the rest
	ExpectMajorityWithout Verb = "expect-majority-without" // the same, without the nodes if possible; nothing if there are none
	ExpectService         Verb = "expect-service"          // through each of the nodes
	ExpectLeader          Verb = "expect-leader"           // among the nodes
	ExpectNoElection      Verb = "expect-no-election"      // since the last ExpectLeader
	ExpectVoters          Verb = "expect-voters"
	ExpectEvent           Verb = "expect-event" // a rare path, at any time in the run
)

// Some stands for a kind of request: a quarter of all requests, each held for a part of the time.
const Some = "some"

// The moments of CrashAt and PowerLossAt: the disk is busy with one of these.
const (
	MomentAppend     = "append"
	MomentVote       = "vote"
	MomentSnapshot   = "snapshot"
	MomentCompaction = "compaction"
	MomentIdentity   = "identity"
	MomentRepair     = "repair"
)

func moments() []string {
	return []string{MomentAppend, MomentVote, MomentSnapshot, MomentCompaction, MomentIdentity, MomentRepair}
}

// files are the starts of the names of those that Damage can strike.
func files() []string { return []string{"log", "vote", "snapshot", "ledger", "identity"} }

func requestKinds() []string {
	kinds := []string{Some}
	for _, kind := range requests.Kinds() {
		kinds = append(kinds, string(kind))
	}
	return kinds
}

// TouchesRequests reports whether the verb needs to tell one request from another.
func (v Verb) TouchesRequests() bool {
	return v == Lose || v == LoseAnswers || v == Hold || v == Repeat || v == Reorder
}

func (v Verb) changesMembers() bool { return v == Join || v == Remove || v == Demote || v == Promote }

// spanWord comes before a step's For.
func (v Verb) spanWord() string {
	if v == ExpectService || v == ExpectLeader || v == ExpectVoters || v == ExpectEvent {
		return "within"
	}
	return "for"
}

// arguments gives what follows the step's verb.
func (s *Step) arguments() (fields []field, known bool) {
	nodes, others := selector("NODES", &s.Nodes), selector("OTHERS", &s.Others)
	kind, amount := word("KIND", &s.Word, requestKinds()), duration("TIME", &s.Amount, time.Microsecond)
	switch s.Verb {
	case ExpectMajority, ExpectMajorityAlone, ExpectNoElection, AwaitChange:
		return nil, true
	case Crash, PowerLoss, Stop, Pause, Wipe, Move, Stranger, HangDisk, LowDisk, FillDisk, Isolate,
		Join, Remove, Demote, Promote, Transfer, ReadOnly, Heal, ExpectService, ExpectLeader, ExpectMajorityWithout:
		return []field{nodes}, true
	case CrashAt, PowerLossAt:
		return []field{nodes, word("MOMENT", &s.Word, moments())}, true
	case Damage:
		return []field{nodes, word("FILE", &s.Word, files())}, true
	case SlowDisk:
		return []field{nodes, amount}, true
	case JumpClock:
		return []field{nodes, duration("OFFSET", &s.Amount, -1000*time.Hour)}, true
	case Swap, Cut, CutOneWay, LosePackets, Reset:
		return []field{nodes, others}, true
	case Delay:
		return []field{nodes, others, amount}, true
	case Lose, LoseAnswers:
		return []field{nodes, others, kind}, true
	case Hold, Repeat, Reorder:
		return []field{nodes, others, kind, amount}, true
	case ExpectVoters:
		return []field{number("COUNT", &s.Count, 1, MaxNodes)}, true
	case ExpectEvent:
		return []field{word("EVENT", &s.Word, nil)}, true
	}
	return nil, false
}
