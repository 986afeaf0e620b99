package export

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

var pastSeeds = flag.Int("past-seeds", 20, "how many random histories to hold export --at to")

// A ledgerRun is a state machine on a clock that the test moves.
type ledgerRun struct {
	t       *testing.T
	machine *fsm.Machine
	index   uint64
	nowMs   int64
}

func newLedgerRun(t *testing.T) *ledgerRun {
	r := &ledgerRun{t: t, machine: fsm.New(), nowMs: 1_000_000}
	r.join()
	r.apply(fsm.RaiseLevel(2))
	return r
}

func (r *ledgerRun) join() {
	r.apply(fsm.Registration{Member: fsm.Member{ID: "a", Level: fsm.Level, Boot: 1}, Origin: 1}.Encode())
}

func (r *ledgerRun) apply(proposal []byte) []byte {
	r.index++
	result, err := r.machine.Apply(r.index, fsm.Stamp{TimeMs: r.nowMs}.Entry(proposal))
	if err != nil {
		r.t.Fatal(err)
	}
	return result
}

// do runs commands, given between semicolons, in one entry. In a word, "~" stands for a space.
func (r *ledgerRun) do(db int, commands string) (replies string) {
	request := &fsm.Request{DB: db, Admin: true}
	for command := range strings.SplitSeq(commands, ";") {
		var args [][]byte
		for word := range strings.SplitSeq(command, " ") {
			args = append(args, []byte(strings.ReplaceAll(word, "~", " ")))
		}
		request.Add(args)
	}
	result, err := fsm.DecodeResult(r.apply(fsm.Batch{Origin: 1, Sequence: r.index, Requests: []*fsm.Request{request}, Level: 2}.Encode()))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(result.Responses[0].Replies)
}

// export gives sorted rows. at is nil for now.
func (r *ledgerRun) export(match string, at *int64) (string, error) {
	snapshot := r.machine.Snapshot()
	defer snapshot.Close()
	var out strings.Builder
	_, err := Write(&out, snapshot, Options{Format: JSONL, Match: match, DB: AllDatabases, AtMs: at})
	return strings.Join(slices.Sorted(strings.Lines(out.String())), ""), err
}

// In these, K is a key, F a field, N a number, T a short time, and P a prefix.
var plainWrites = []string{
	"SET K N", "SET K N PX T", "SET K N KEEPTTL", "SET K ", "INCRBY K N", "APPEND K N", "SETRANGE K 3 N", "SETBIT K 9 1", "MSET K N K N", "GETDEL K",
	"HSET K F N", "HSET K F N F N F N", "HINCRBY K F N", "HDEL K F", "HPEXPIRE K T FIELDS 2 F F", "HPERSIST K FIELDS 1 F", "HSETEX K PX T FIELDS 1 F N",
	"SADD K F F", "SREM K F", "SPOP K", "SMOVE K K F", "SUNIONSTORE K K K", "ZADD K N F N F", "ZINCRBY K N F", "ZREM K F", "ZPOPMIN K", "ZUNIONSTORE K 2 K K",
	"ZADD K N " + strings.Repeat("large", 30), "SADD K " + strings.Repeat("large", 30), "PFADD K F", "RPUSH K F",
	"DEL K", "PEXPIRE K T", "PEXPIRE K T", "PERSIST K", "RENAME K K", "COPY K K REPLACE", "COPY K K DB 1 REPLACE", "SEAL K", "SEAL K EX 1", "UNSEAL K", "UNSEAL K",
}

func randomCommand(random *rand.Rand) string {
	write := func() string { return plainWrites[random.IntN(len(plainWrites))] }
	counted := func(command string) string { return fmt.Sprint(strings.Count(command, " ")+1, " ", command) }
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	command := write()
	switch random.IntN(24) {
	case 0, 1:
		command = "ATOMIC " + counted(command) + " " + counted(write())
	case 2, 3:
		command = "ATOMIC " + counted(command) + " " + counted(write()) + " 3 INCRBY K undone"
	case 4:
		command = "EVAL redis.call('PEXPIRE',KEYS[1],30)~return~redis.call(unpack(ARGV)) 1 K " + command
	case 5, 6:
		command = "AMEND why " + command
	case 7:
		command = "SEALPREFIX P"
	case 8, 9, 10:
		command = "UNSEALPREFIX P"
	}
	words := strings.Split(command, " ")
	for i, word := range words {
		switch word {
		case "K":
			words[i] = pick("u:a1", "u:a2", "u:b", "u:c", "u:", "v:a", "free")
		case "F":
			words[i] = pick("x", "y", "z", "")
		case "N":
			words[i] = strconv.Itoa(random.IntN(9))
		case "T":
			words[i] = strconv.Itoa(1 + random.IntN(400))
		case "P":
			words[i] = pick("u", "u:a", "u:a1", "u:b")
		}
	}
	return strings.Join(words, " ")
}

func TestExportAtGivesWhatExportGaveThen(t *testing.T) {
	const journaled, olderEntries, entries = "[uv]:*", 40, 120
	for seed := range uint64(*pastSeeds) {
		r, random := newLedgerRun(t), rand.New(rand.NewPCG(seed, 0))
		var history []string
		var timesMs []int64
		then := map[int64]string{}
		for entry := range olderEntries + entries {
			if entry == olderEntries {
				for db := range 2 {
					r.do(db, "JOURNAL CREATE u u:;JOURNAL CREATE v v:")
				}
			}
			r.nowMs += random.Int64N(3) * random.Int64N(40)
			db, commands := random.IntN(8)/7, randomCommand(random)+";"+randomCommand(random)
			if entry < olderEntries {
				commands = strings.ReplaceAll(commands, "RPUSH", "SADD") // a list can't be brought back
			}
			history = append(history, fmt.Sprintf("%d db%d %s -> %q", r.nowMs, db, commands, r.do(db, commands)))
			if entry >= olderEntries {
				then[r.nowMs], _ = r.export(journaled, nil)
				timesMs = append(timesMs, r.nowMs)
			}
			if entry >= olderEntries && random.IntN(4) == 0 {
				// Between two entries nothing is collected. A copy of the machine shows what an export would have.
				idle := r.restored(r.machine.Snapshot())
				idle.nowMs += 1 + random.Int64N(100)
				idle.apply(fsm.Tick())
				then[idle.nowMs], _ = idle.export(journaled, nil)
				timesMs, r.nowMs = append(timesMs, idle.nowMs), idle.nowMs+1
			}
		}
		r.apply(fsm.Tick())
		for _, timeMs := range slices.Backward(slices.Compact(timesMs)) {
			if got, err := r.export(journaled, &timeMs); got != then[timeMs] || err != nil {
				t.Fatalf("seed %d:\n%s\nat %d: %v\n%swant:\n%s", seed, strings.Join(history, "\n"), timeMs, err, got, then[timeMs])
			}
		}
	}
}

func (r *ledgerRun) restored(snapshot *fsm.Snapshot) *ledgerRun {
	defer snapshot.Close()
	var stream bytes.Buffer
	copied := &ledgerRun{t: r.t, machine: fsm.New(), index: r.index, nowMs: r.nowMs}
	if err := errors.Join(snapshot.Write(&stream), copied.machine.Restore(&stream)); err != nil {
		r.t.Fatal(err)
	}
	return copied
}

// An entry collects only so many dead keys, so some can outlast a whole seal.
func TestExportAtTellsKeysThatDiedBeforeASealFromThoseThatItKeptAlive(t *testing.T) {
	r := newLedgerRun(t)
	r.do(0, "JOURNAL CREATE u u:;EVAL for~i=1,3000~do~redis.call('SET','u:'..i,1,'PX',10)end 0;SET u:kept 1 PX 25")
	r.nowMs += 20
	r.do(0, "SEALPREFIX u:")
	r.nowMs += 20
	sealedMs := r.nowMs
	r.nowMs++
	r.do(0, "UNSEALPREFIX u:")
	if got, err := r.export("*", &sealedMs); strings.Count(got, "\n") != 1 || !strings.Contains(got, "u:kept") || err != nil {
		t.Errorf("got %.300s and %v, want only u:kept", got, err)
	}
}

func TestExportAtNamesWhyItCannotTell(t *testing.T) {
	r := newLedgerRun(t)
	startMs := r.nowMs
	r.do(0, "SET free 1;SETRANGE big:1 70000 x;RPUSH list:1 x;SET u:a 1")
	r.nowMs += 10
	r.do(0, "JOURNAL CREATE u u:;JOURNAL CREATE big big:;JOURNAL CREATE list list:;JOURNAL CREATE short short: KEEP 1;INCR short:a;INCR u:a")
	r.nowMs += 5000
	r.do(0, "DEL big:1 list:1 short:a")
	backup, backupMs := r.machine.Snapshot(), r.nowMs
	r = r.restored(backup.WithoutMembers())
	r.nowMs += 500
	r.join()
	for _, c := range []struct {
		match string
		atMs  int64
		cause string
	}{
		{"u:*", r.nowMs + 1, "in the future"},
		{"*", r.nowMs, `the key "free" in database 0 has no journal`},
		{"u:*", startMs + 9, `the journal "u" in database 0 reaches back only to`},
		{"*:a", startMs + 10, `the journal "short" in database 0 reaches back only to`},
		{"big:*", startMs + 10, `the key "big:1" in database 0 has since lost`},
		{"list:*", startMs + 10, `the key "list:1" in database 0 has since lost`},
		{"u:*", backupMs + 1, "a restore or a recovery"},
		{"u:*", r.nowMs - 1, "a restore or a recovery"},
	} {
		if rows, err := r.export(c.match, &c.atMs); rows != "" || !errors.Is(err, fsm.ErrUnknownPast) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s gave %q and %v, want no row and %s", c.match, rows, err, c.cause)
		}
	}
	// The backup vouches for all the time up to its own, however long before that the journal last had a record.
	r = r.restored(r.machine.Snapshot())
	for _, atMs := range []int64{startMs + 10, backupMs - 1, backupMs} {
		if rows, err := r.export("u:*", &atMs); !strings.Contains(rows, `"value":"2"`) || err != nil {
			t.Errorf("%d ms before the backup: %q and %v", backupMs-atMs, rows, err)
		}
	}
}
