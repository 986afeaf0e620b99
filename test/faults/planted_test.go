//go:build linux

package faults

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

var (
	planted = flag.Bool("planted", false, "run TestPlantedBugsAreCaught")
	plant   = flag.String("plant", "", "build the nodes with this bug, so that runs should fail")
)

// A bug is one that the suite must catch, with the steps most likely to show it.
type bug struct {
	edits   []edit
	steps   []scenario
	verdict string // a pattern for how the suite must fail
}

const notLinearizable = `the history of \S+ is not linearizable`

var bugs = map[string]bug{
	"reply-before-commit": {
		edits: []edit{
			{"cluster/internal/consensus/commit.go", `import (`, `import ("bytes"; "sync"; "tally/fsm"`},
			{"cluster/internal/consensus/commit.go", `func (r *Raft) Commit(`, commitOnACopy + `func (r *Raft) commit(`},
		},
		steps:   repeat(10, together(isolateLeader)),
		verdict: notLinearizable,
	},
	"local-read": {
		edits: []edit{
			{"cluster/internal/submit/leader.go", `return &Leader{config: config} }`, `local = config.Machine; return &Leader{config: config} }; var local *fsm.Machine`},
			{"cluster/internal/submit/batcher.go", `answer, err := b.config.Router.Send(`, `
				if _, batch, _ := decodeRead(payload); method == peer.MethodRead {
					if result, ok := local.Read(batch, time.Now().UnixMilli()); ok {
						return fsm.DecodeResult(result)
					}
				}
				answer, err := b.config.Router.Send(`},
		},
		steps:   repeat(6, together(partition)),
		verdict: notLinearizable,
	},
	"unconfirmed-read": {
		edits:   []edit{{"cluster/internal/submit/read.go", `if l.confirm(ctx, term, sender) {`, `if _ = sender; true {`}},
		steps:   repeat(6, readThroughDeposedLeader),
		verdict: notLinearizable,
	},
	"no-sequence-check": {
		edits:   []edit{{"fsm/machine.go", `case p.batch.Sequence == origin.sequence && len(origin.result) > 0:`, `case false:`}},
		steps:   repeat(4, together(resets), together(isolateLeader)),
		verdict: notLinearizable,
	},
	"no-sync": {
		edits:   []edit{{"cluster/internal/store/bolt.go", `BoltOptions: options}`, `BoltOptions: options, NoSync: true}`}},
		steps:   repeat(4, together(powerLossOnAll)),
		verdict: notLinearizable + `|tally: error: .*raft\.db.*`,
	},
	"once-not-in-snapshot": {
		edits:   []edit{{"fsm/internal/keyspace/frozen.go", `return e.record(recordOnceID, r)`, `return true`}},
		steps:   repeat(2, crashInCompaction, together(killAll)),
		verdict: `the history of once-\d+ is not linearizable`,
	},
	"trusted-clock": {
		edits:   []edit{{"cluster/internal/clock/clock.go", `if distance(own.WallMs, timeMs) <= ToleranceMs {`, `if true {`}},
		steps:   repeat(8, together(jumpAhead)),
		verdict: `the history of (long-window|once)-\d+ is not linearizable`,
	},
}

// commitOnACopy answers batches from a copy of the state that runs ahead of the log. That is
// right until the leader changes. It keeps the bound on entries in flight, or a node could
// stop over its long tail before the history is checked.
const commitOnACopy = `
var ahead struct { sync.Mutex; term uint64; machine *fsm.Machine }

func (r *Raft) Commit(ctx context.Context, entry []byte, keep bool) (Applied, error) {
	const weight = maxBytesInFlight / maxEntriesInFlight
	if err := r.inFlight.Acquire(ctx, weight); err != nil {
		return Applied{}, err
	}
	ahead.Lock()
	if ahead.term != r.Term() {
		var state bytes.Buffer
		ahead.term, ahead.machine = r.Term(), fsm.New()
		r.replica.machine.Snapshot().Write(&state)
		ahead.machine.Restore(&state)
	}
	result, _ := ahead.machine.Apply(ahead.machine.Index()+1, entry)
	if decoded, _ := fsm.DecodeResult(result); len(decoded.Responses) > 0 {
		defer ahead.Unlock()
		future := r.raft.Apply(entry, enqueueTimeout)
		go func() { future.Error(); r.inFlight.Release(weight) }()
		return Applied{Result: result}, nil
	}
	ahead.Unlock()
	r.inFlight.Release(weight)
	return r.commit(ctx, entry, keep)
}
`

// TestPlantedBugsAreCaught runs the suite as a child, once for each bug, and requires it to fail.
func TestPlantedBugsAreCaught(t *testing.T) {
	if !*planted {
		t.Skip("takes minutes: pass -planted")
	}
	for name, bug := range bugs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			suite := exec.CommandContext(t.Context(), os.Args[0], "-test.run=TestFixedSchedule", "-plant", name)
			suite.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
			output, err := suite.CombinedOutput()
			verdict := regexp.MustCompile(bug.verdict).Find(output)
			if err == nil || verdict == nil {
				t.Fatalf("the suite did not catch it (%v):\n%s", err, output)
			}
			t.Logf("caught: %s", verdict)
		})
	}
}

func TestPlantedBugsFitTheSource(t *testing.T) {
	for _, bug := range bugs {
		edited(t, bug.edits)
	}
}
