package fsm_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"tally/fsm"
)

func (n *node) tickWhileDue() {
	n.t.Helper()
	for ticks := 0; n.Due(n.stamp.TimeMs); ticks++ {
		if n.propose(fsm.Tick()); ticks > 1000 {
			n.t.Fatal("ticks get nothing done")
		}
	}
}

// One replica is restored now and then, which drops its dead IDs. The other keeps them until its sweep comes by.
func TestIDsFollowTheClockWheneverTheirBytesGo(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		keeps, drops := newLevel1Node(t), newLevel1Node(t)
		type place struct{ db, id int }
		deadlines, counts := map[place]int64{}, [2]int{}
		replies := map[place]string{}
		for step := range 1500 {
			at, seconds, waitMs := place{random.IntN(2), random.IntN(60)}, 1+random.Int64N(3), 10*random.Int64N(3)
			nowMs, line, want := keeps.stamp.TimeMs+waitMs, fmt.Sprintf("ONCE %d EX %d INCR n", at.id, seconds), "+OK"
			if random.IntN(300) == 0 {
				line, counts[at.db] = "FLUSHDB", 0
				for id := range 60 {
					delete(deadlines, place{at.db, id})
				}
			} else {
				if deadlines[at] < nowMs {
					counts[at.db]++
					deadlines[at], replies[at] = nowMs+1000*seconds, fmt.Sprint(":", counts[at.db])
				}
				want = replies[at]
			}
			alive, tick := 0, random.IntN(50) == 0
			for _, deadlineMs := range deadlines {
				if deadlineMs >= nowMs {
					alive++
				}
			}
			for _, n := range []*node{keeps, drops} {
				n.stamp.TimeMs = nowMs
				if step == 200 {
					n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
				} else if tick {
					n.propose(fsm.Tick())
				}
				r := request(line)
				r.DB = at.db
				if got := render(n.execute(r).Replies); got != want || n.Stats().OnceIDs != alive {
					t.Fatalf("seed %d, step %d: %s gave %s and %d IDs, want %s and %d", seed, step, line, got, n.Stats().OnceIDs, want, alive)
				}
			}
			if step%37 == 0 {
				if !bytes.Equal(keeps.stream((*fsm.Snapshot).Write), drops.stream((*fsm.Snapshot).Write)) {
					t.Fatalf("seed %d, step %d: the streams differ", seed, step)
				}
				drops.restart()
			}
		}
	}
}

func TestANewIDCostsOneLookUpOneWriteAndNoMemory(t *testing.T) {
	n := newNode(t)
	n.check("ONCE first INCRBY n 1000", ":1000")
	store, memory := n.watch(), n.Stats().MemoryBytes
	*store = watchedStore{Store: store.Store}
	n.each(1000, split("ONCE INCR n"))
	if store.gets != 1000 || store.writes > 1002 || store.visits > 0 || store.commits != 1 || n.Stats().MemoryBytes != memory {
		t.Fatalf("1,000 IDs in one entry took %+v and %d bytes", store, n.Stats().MemoryBytes-memory)
	}
}

func TestTheSweepKeepsUpWithoutTicks(t *testing.T) {
	const perEntry, alive = 500, 5000
	for name, id := range map[string]func(i int) uint64{
		"rising":    func(i int) uint64 { return uint64(i) },
		"falling":   func(i int) uint64 { return ^uint64(i) },
		"scattered": func(i int) uint64 { return uint64(i) * 0x9e3779b97f4a7c15 },
	} {
		n := newNode(t)
		store := n.watch()
		for from := 0; from < 5*alive; from += perEntry {
			n.stamp.TimeMs += 10_100
			n.load(perEntry, func(i int) []string { return split(fmt.Sprintf("ONCE %016x EX 100 INCR n", id(from+i))) })
			if stored := store.stored('i'); stored > alive*9/8 {
				t.Fatalf("%s: %d IDs are stored, and %d alive", name, stored, n.Stats().OnceIDs)
			}
		}
		n.stamp.TimeMs += 100_001
		before := store.writes
		if n.check("DBSIZE", ":1"); store.writes-before > 200 || n.Stats().OnceIDs != 0 {
			t.Errorf("%s: an entry made %d writes, and counts %d IDs", name, store.writes-before, n.Stats().OnceIDs)
		}
		if n.tickWhileDue(); store.stored('i')+store.stored('d') > 0 {
			t.Errorf("%s: %d IDs and %d cohorts are left", name, store.stored('i'), store.stored('d'))
		}
	}
}

// Every round steps over the deletions of the rounds before it, so their number must not follow the load.
func TestShortLivedIDsAreSweptInFewRounds(t *testing.T) {
	const entries, perEntry = 300, 20
	n := newNode(t)
	store := n.watch()
	for entry := range entries {
		n.stamp.TimeMs += 100
		n.load(perEntry, func(i int) []string { return split(fmt.Sprintf("ONCE %d:%d EX 1 INCR n", i, entry)) })
		n.tickWhileDue()
	}
	if stored := store.stored('i'); store.visits > 2*entries*perEntry || stored > 120*perEntry {
		t.Fatalf("30 s of IDs took %d visits, and %d are stored", store.visits, stored)
	}
	for range 2 {
		n.stamp.TimeMs += 10_001
		n.tickWhileDue()
	}
	if stored := store.stored('i'); stored > 0 {
		t.Fatalf("%d IDs are left", stored)
	}
}

func TestFlushesForgetIDsWithoutLookingAtThem(t *testing.T) {
	n := newNode(t)
	n.each(1000, split("ONCE INCR n"))
	store := n.watch()
	*store = watchedStore{Store: store.Store}
	const auditRecords = 20
	n.check(`EVAL "for i = 1, 20 do redis.call('ONCE', 'e', 'INCR', 'n') redis.call('FLUSHALL') end" 0`, "nil")
	if store.visits > 0 || store.writes > 23+auditRecords || n.Stats().OnceIDs+store.stored('i')+store.stored('d') > 0 {
		t.Fatalf("flushing took %+v, and left %d IDs", store, store.stored('i'))
	}
	n.check("ONCE key:7 INCR n", ":1")
}

func TestLevel1IDsMoveToTheLedgerAFewAtATime(t *testing.T) {
	const count = 10_000
	n := newLevel1Node(t)
	store := n.watch()
	n.each(count, split("ONCE EX 100 INCR n"))
	if store.gets+store.writes > 0 {
		t.Fatalf("level 1 used the ledger: %+v", store)
	}
	n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
	left := n.Stats().OnceIDsInMemory
	if left == count || left < count-100 {
		t.Fatalf("one entry left %d IDs in memory", left)
	}
	n.stamp.DiskLow = true
	if n.propose(fsm.Tick()); n.Stats().OnceIDsInMemory != left || n.Due(n.stamp.TimeMs) {
		t.Fatal("IDs move to a disk that is low")
	}
	n.stamp.DiskLow = false
	n.propose(fsm.Tick())
	n.restart()
	n.each(count, split("ONCE EX 100 INCR n"))
	n.check("GET n", `"10000"`)
	n.check("RECEIPT key:9999", fmt.Sprintf(`["time", nil, "deadline", :%d, "reply", :10000]`, startMs+100_000))
	if stats := n.Stats(); stats.OnceIDs != count || stats.OnceIDsInMemory != 0 || stats.MemoryBytes > 100 {
		t.Fatalf("after the move: %+v", stats)
	}
}

func TestAnIDNeedsDiskButNoMemory(t *testing.T) {
	n := newLevel1Node(t)
	n.execute(request("MSET a 1 b 1 c 1", "ONCE known INCR n"))
	n.stamp.MaxMemoryBytes = 1
	n.check("ONCE e1 DEL a", "-OOM")
	n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
	n.check("ONCE e1 DEL a", ":1")
	n.check("ONCE e1 DEL a", ":1")
	for _, line := range []string{"INCR n", "ATOMIC 2 DEL b 2 INCR n", "AMEND why INCR n", `EVAL "redis.call('DEL', 'b') redis.call('INCR', 'n')" 0`} {
		n.check("ONCE e2 "+line, "-OOM")
	}
	n.stamp.MaxMemoryBytes, n.stamp.DiskLow = 0, true
	n.check("ONCE e2 DEL b", "-OOM")
	n.check("ONCE known INCR n", ":1")
	n.check("EXISTS b", ":1")
	n.check("RECEIPT e2", "nil")
}

func TestAnIDCanLastForYears(t *testing.T) {
	const tenYearsMs = 3650 * 86_400_000
	n := newNode(t)
	n.check(fmt.Sprintf("ONCE e EX %d INCR n", tenYearsMs/1000), ":1")
	n.stamp.TimeMs += tenYearsMs
	n.restart()
	n.check("ONCE e INCR n", ":1")
	n.stamp.TimeMs++
	n.check("ONCE e INCR n", ":2")
}

func TestNothingThatCanBeUndoneStoresAnID(t *testing.T) {
	const script = `"redis.pcall('ONCE', 'e', 'INCR', 'j:n') return redis.error_reply('no')"`
	n := newNode(t)
	n.check("JOURNAL CREATE j j:", "+OK")
	n.check("ATOMIC 3 EVAL "+script+" 0", "-")
	n.check("AMEND why EVAL "+script+" 0", "-")
	n.check("RECEIPT e", "nil")
	n.check("ONCE e INCR j:n", ":1")
	if stats := n.Stats(); stats.OnceIDs != 1 || stats.Journals != 1 || stats.JournalRecords != 1 {
		t.Fatalf("%+v", stats)
	}
}
