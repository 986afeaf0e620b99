package planted

const (
	wrongHistory = `not linearizable|is lost or was applied twice|was refused, and shows|hold different states`
	// lostEntries also covers a node that finds its log damaged, and raft's panic at a log that contradicts what it has applied.
	lostEntries = wrongHistory + `|stopped without cause|the process died|moved backward`

	consensus   = "cluster/internal/consensus/"
	replication = consensus + "replication.go"
	remedies    = "cluster/internal/remedy/remedy.go"
)

func bugs() []Bug {
	return []Bug{
		{"reply-before-commit", wrongHistory, []edit{
			{"cluster/internal/consensus/commit.go", `import (`, `import ("bytes"; "sync"; "tally/fsm"`},
			{"cluster/internal/consensus/commit.go", `func (r *Raft) Commit(`, commitOnACopy + `func (r *Raft) commit(`},
		}},
		{"local-read", wrongHistory, []edit{
			{"cluster/start.go", `submit.BatcherConfig{`, `submit.BatcherConfig{Local: s.machine,`},
			{"cluster/internal/submit/batcher.go", `type BatcherConfig struct {`, `type BatcherConfig struct { Local *fsm.Machine`},
			{"cluster/internal/submit/batcher.go", `answer, err := b.config.Router.Send(`, `
				if _, batch, _ := decodeRead(payload); method == link.MethodRead {
					if result, ok := b.config.Local.Read(batch, 0); ok {
						return fsm.DecodeResult(result)
					}
				}
				answer, err := b.config.Router.Send(`},
		}},
		{"unconfirmed-read", wrongHistory, []edit{
			{"cluster/internal/submit/read.go", `if l.confirm(ctx, term, sender) {`, `if _ = sender; true {`},
		}},
		{"no-sequence-check", wrongHistory, []edit{
			{"fsm/machine.go", `case p.batch.Sequence == origin.sequence && len(origin.result) > 0:`, `case false:`},
		}},
		{"once-not-in-snapshot", wrongHistory, []edit{
			{"fsm/internal/receipts/records.go", `s.generation, s.used = in.Uint(), in.Bool()`, `s.generation, s.used = in.Uint()+1, in.Bool()`},
		}},
		{"id-lasts-until-swept", `an ID did not end at its deadline|hold different states`, []edit{
			{"fsm/internal/receipts/set.go", `if !ok || r.DeadlineMs < nowMs {`, `if !ok {`},
		}},
		// The checkpoint is taken some entries late, and the check for that is off.
		{"ledger-ahead", wrongHistory, []edit{
			{"internal/ledger/guard.go", `g.writtenAt != index {`, `false {`},
			{consensus + "raft.go", `&replica{`, `&replica{turn: make(chan struct{}, 1),`},
			{consensus + "replica.go", `type replica struct {`, `type replica struct { turn chan struct{}`},
			{consensus + "replica.go", `r.applying.Store(true)`, `r.turn <- struct{}{}; defer func() { <-r.turn }(); r.applying.Store(true)`},
			{consensus + "snapshot.go", `import (`, `import ("time"`},
			{consensus + "snapshot.go", `	if err := sink.(*snapshots.Sink).SetLedger(p.ledger, out); err != nil {`, `
				time.Sleep(20 * time.Millisecond)
				p.replica.turn <- struct{}{}
				late, err := p.replica.ledger.Load().Checkpoint()
				if <-p.replica.turn; err != nil {
					return err
				}
				defer late.Release()
				if err := sink.(*snapshots.Sink).SetLedger(late, out); err != nil {`},
		}},
		{"trusted-clock", `the history of (long-window|once)-\d+ is not linearizable`, []edit{
			{"cluster/internal/clock/clock.go", `if distance(own.WallMs, timeMs) <= ToleranceMs {`, `if true {`},
		}},
		// The log's one call both writes and syncs, so this bug can only be on the disk's side of the seam.
		{"no-sync", lostEntries, []edit{
			{"internal/simdisk/handles.go", "return h.Sync()", `if bytes.HasPrefix([]byte(h.name), []byte("log-")) { return nil }; return h.Sync()`},
		}},
		{"unsynced-leader-counts", lostEntries, []edit{{replication, `return r.dir.AwaitSynced(last)`, `return nil`}}},
		{"follower-answers-early", lostEntries, []edit{
			{replication, `return l.LogStore.StoreLogs(entries)`, `
				if l.replication.raft.Load() != nil && l.replication.raft.Load().State() == raft.Follower {
					return l.replication.dir.AppendUnsynced(entries)
				}
				return l.LogStore.StoreLogs(entries)`},
		}},
		{"undone-record", `a journal doesn't explain its keys`, []edit{
			{"fsm/internal/keyspace/undo.go", `start, outermost := k.log.end()`, `start, outermost := k.log.end(); if outermost { k.writeHeld() }`},
		}},
		{"stale-user", `a revocation did not hold`, []edit{{"resp/account.go", `(final || settled`, `(settled`}}},
		{"repair-without-proof", `gave up its files`, []edit{
			{"cluster/internal/repair/repair.go", ` && c.commits(ctx, other)`, ``},
		}},
		{"late-snapshot", lostEntries, []edit{{remedies, ` in.staleSnapshot,`, ``}}},
		{"sleeping-voter", `no service for`, []edit{{remedies, ` s.outdatedConfiguration,`, ``}}},
	}
}

// commitOnACopy answers batches from a copy of the state that runs ahead of the log. That is right until the leader changes.
const commitOnACopy = `
type ahead struct { turn chan struct{}; term uint64; machine *fsm.Machine }

var aheadByRaft sync.Map

func (r *Raft) Commit(ctx context.Context, entry []byte, keep bool) (Applied, error) {
	const weight = maxBytesInFlight / maxEntriesInFlight
	if err := r.inFlight.Acquire(ctx, weight); err != nil {
		return Applied{}, err
	}
	stored, _ := aheadByRaft.LoadOrStore(r, &ahead{turn: make(chan struct{}, 1)})
	a := stored.(*ahead)
	a.turn <- struct{}{}
	if a.term != r.Term() {
		var state bytes.Buffer
		a.term, a.machine = r.Term(), fsm.New()
		frozen := r.replica.machine.Snapshot()
		frozen.Write(&state)
		frozen.Close()
		a.machine.Restore(&state)
	}
	result, _ := a.machine.Apply(a.machine.Index()+1, entry)
	if decoded, _ := fsm.DecodeResult(result); len(decoded.Responses) > 0 {
		future := r.raft.Apply(entry, enqueueTimeout)
		<-a.turn
		go func() { future.Error(); r.inFlight.Release(weight) }()
		return Applied{Result: result}, nil
	}
	<-a.turn
	r.inFlight.Release(weight)
	return r.commit(ctx, entry, keep)
}
`
