package fsm_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
	"tally/internal/reply"
)

// In a template K is a key, F a field, N a number, T a short time and V a value.
var templates = strings.Split("INCR K|INCRBY K N|INCRBYFLOAT K N|INCREX K BYINT N UBOUND N SATURATE PX T|SET K V|SET K V PX T|"+
	"SET K V NX GET|GET K|MGET K K|MSET K V K V|GETDEL K|GETEX K PX T|APPEND K V|SETRANGE K T V|SETBIT K T 1|BITCOUNT K N N BIT|"+
	"BITFIELD K INCRBY i7 T N|HSET K F V F V|HSET K F V F V F V|HINCRBY K F N|HDEL K F F|HGETALL K|HLEN K|HSCAN K 0|HGETDEL K FIELDS 1 F|"+
	"HPEXPIRE K T FIELDS 2 F F|HSETEX K PX T FIELDS 2 F V F V|HPERSIST K FIELDS 1 F|HPTTL K FIELDS 1 F|DEL K K|RENAME K K|"+
	"COPY K K REPLACE|COPY K K DB 1|PEXPIRE K T|PERSIST K|PTTL K|DBSIZE|SCAN 0|KEYS *1|RANDOMKEY|SELECT 1|SELECT 0|"+
	"SEAL K EX 1|UNSEAL K|UNSEAL K|SEALED K|ONCE F EX 1 INCR K|ONCE F EX 1 HINCRBY K F 1|"+
	"ONCE F EX 1 AS F INCR K|RECEIPT F|ATOMIC 2 INCR K 4 HINCRBY K F N|SEALPREFIX k2|SEALPREFIX k21|UNSEALPREFIX k2|UNSEALPREFIX k21|"+
	"EVAL return(math.random(9999)+redis.call('INCR',KEYS[1])) 1 K|"+
	"JOURNAL CREATE j k1 KEEP 1|JOURNAL CREATE k k2|JOURNAL LIST|AMEND F INCR K|AMEND F RENAME K K|"+
	"EVAL return(0x1p4) 0|EVAL return(1or(2)) 0|"+
	"EVAL for(i)=1,2 0|EVAL_RO return(redis.call('HGETALL',KEYS[1])) 1 K", "|")

type generator struct {
	*rand.Rand
	stamp      fsm.Stamp
	sequences  [2]uint64
	hashesOnly bool // for undoable; otherwise most keys soon hold strings
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) command() [][]byte {
	if g.IntN(2000) == 0 {
		return words("FLUSHDB")
	}
	return g.fill(g.pick(templates...))
}

func (g *generator) fill(template string) [][]byte {
	args := strings.Fields(template)
	for i, arg := range args {
		switch arg {
		case "K":
			args[i] = "k" + strconv.Itoa(g.IntN(1+g.IntN(300)))
		case "F":
			args[i] = "f" + strconv.Itoa(g.IntN(6))
		case "N":
			args[i] = g.pick("0", "1", "-3", "100", "0.25", "9223372036854775807", "-9223372036854775808")
		case "T":
			args[i] = strconv.Itoa(1 + g.IntN(400))
		case "V":
			args[i] = g.pick("", "7", "-1", "text", strings.Repeat("x", g.IntN(10_000)))
		}
	}
	return words(args...)
}

func (g *generator) request() *fsm.Request {
	r := &fsm.Request{DB: g.IntN(2), Protocol: reply.Protocol(g.IntN(2)), Admin: g.IntN(4) > 0}
	for range 1 + g.IntN(10) {
		switch watch := g.Uint64N(4); g.IntN(12) {
		case 0:
			r.AddWatch(watch+1, g.command()[1:])
		case 1:
			var tx fsm.Transaction
			tx.Add(g.command())
			tx.Add(g.command())
			r.AddTransaction(&tx, watch, 1)
		default:
			r.Add(g.command())
		}
	}
	if g.IntN(100) == 0 {
		// More than one entry collects, so that snapshots hold dead keys and fields.
		for i := range 400 {
			r.Add(words("HSETEX", g.pick("k1", "burst"+strconv.Itoa(i)), "PX", "3", "FIELDS", "1", strconv.Itoa(i), "1"))
		}
	}
	return r
}

func (g *generator) entry(index int) []byte {
	g.stamp.TimeMs += g.Int64N(12) - 2
	g.stamp.MaxMemoryBytes = uint64(g.IntN(10) / 9 * g.IntN(400_000))
	origin := g.IntN(2)
	switch {
	case index <= 2:
		return g.stamp.Entry(registration(strconv.Itoa(index), 1, uint64(index)).Encode())
	case index == 300:
		return g.stamp.Entry(fsm.RaiseLevel(2))
	case g.IntN(100) == 0:
		return g.stamp.Entry(fsm.EndWatches(strconv.Itoa(origin + 1)))
	case g.IntN(30) == 0:
		return g.stamp.Entry(fsm.Tick())
	case g.IntN(20) > 0:
		g.sequences[origin]++
	}
	batch := fsm.Batch{Origin: uint64(origin + 1), Sequence: g.sequences[origin], Requests: []*fsm.Request{g.request(), g.request()}}
	batch.Level = 1 + g.IntN(2)*min(index/300, 1)
	return g.stamp.Entry(batch.Encode())
}

func newGenerator(t testing.TB, seed uint64) *generator {
	t.Logf("seed %d", seed)
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), stamp: fsm.Stamp{TimeMs: startMs}}
}

func TestReplicasAgreeWhateverTheirSnapshots(t *testing.T) {
	for seed := range uint64(4) {
		g := newGenerator(t, seed)
		plain, restarted := fsm.New(), fsm.New()
		frozen := restarted.Snapshot()
		frozenBytes := written(t, frozen)
		for index := 1; index <= 1000; index++ {
			entry := g.entry(index)
			want, err := plain.Apply(uint64(index), entry)
			got, otherErr := restarted.Apply(uint64(index), entry)
			if err != nil || otherErr != nil || !bytes.Equal(got, want) {
				t.Fatalf("entry %d gave %.300q, %v and %.300q, %v", index, want, err, got, otherErr)
			}
			if g.IntN(25) > 0 {
				continue
			}
			if !bytes.Equal(written(t, frozen), frozenBytes) {
				t.Fatalf("a snapshot had changed by entry %d", index)
			}
			if g.IntN(2) == 0 {
				restarted = restored(t, written(t, restarted.Snapshot()))
			}
			frozen = restarted.Snapshot()
			frozenBytes = written(t, frozen)
			if a, b := replicated(plain.Stats()), replicated(restarted.Stats()); a != b {
				t.Fatalf("at entry %d the replicas have %+v and %+v", index, a, b)
			}
		}
		if !bytes.Equal(written(t, plain.Snapshot()), written(t, restarted.Snapshot())) || plain.Stats().Panics > 0 {
			t.Fatalf("the replicas differ, or handlers panicked: %+v", plain.Stats())
		}
	}
}

func replicated(stats fsm.Stats) fsm.Stats {
	stats.ExpiredKeys, stats.OnceRepeats, stats.OnceConflicts = 0, 0, 0
	return stats
}

func TestASnapshotCanBeWrittenWhileEntriesApply(t *testing.T) {
	g, m := newGenerator(t, 9), fsm.New()
	apply := func(from, to int) {
		for index := from; index < to; index++ {
			if _, err := m.Apply(uint64(index), g.entry(index)); err != nil {
				t.Error(err)
			}
		}
	}
	apply(1, 200)
	frozen := m.Snapshot()
	want := written(t, frozen)
	done := make(chan struct{})
	go func() {
		defer close(done)
		apply(200, 400)
	}()
	for range 10 {
		if !bytes.Equal(written(t, frozen), want) || m.Stats().Index < frozen.Index() {
			t.Error("the snapshot changed, or the index fell")
		}
	}
	<-done
}
