package fsm_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

// periods is a plain model of sealed prefixes: whatever is not under one ends as soon as its deadline has passed.
type periods struct {
	sealed    map[string]bool
	deadlines map[[2]string]int64 // by key and field; a string has the empty field
}

func (p periods) covers(key string) bool {
	for length := range len(key) {
		if p.sealed[key[:length+1]] {
			return true
		}
	}
	return false
}

func (p periods) expire(nowMs int64) {
	maps.DeleteFunc(p.deadlines, func(name [2]string, deadlineMs int64) bool { return deadlineMs < nowMs && !p.covers(name[0]) })
}

// rows are as recordLines gives them.
func (p periods) rows() (rows []string, keys map[string]int) {
	keys = map[string]int{}
	for name, deadlineMs := range p.deadlines {
		kind, sealed := fsm.TypeHash, p.covers(name[0])
		if name[1] == "" {
			kind = fsm.TypeString
		}
		if sealed {
			deadlineMs = startMs
		}
		rows = append(rows, fmt.Sprintf("0 %s %s/%s=1 %d %t", kind, name[0], name[1], deadlineMs-startMs, sealed))
		keys[name[0]]++
	}
	slices.Sort(rows)
	return rows, keys
}

func (g *generator) path(maxLength int) (text string) {
	for range 1 + g.IntN(maxLength) {
		text += g.pick("a", "b")
	}
	return text
}

// write sets a string or a field with a deadline, in a request and in the model.
func (p periods) write(g *generator, r *fsm.Request, nowMs int64) {
	key, field, ttlMs := g.path(9)+"s", "", 1+g.Int64N(60)
	if g.IntN(2) == 0 {
		r.Add(words("SET", key, "1", "PX", fmt.Sprint(ttlMs)))
	} else {
		key, field = g.path(9)+"h", g.pick("f", "g", "h")
		r.Add(words("HSETEX", key, "PX", fmt.Sprint(ttlMs), "FIELDS", "1", field, "1"))
	}
	if !p.covers(key) {
		p.deadlines[[2]string{key, field}] = nowMs + ttlMs
	}
}

func TestSealedPrefixesFollowAPlainModel(t *testing.T) {
	for seed := range uint64(4) {
		g, n, p := newGenerator(t, seed), newNode(t), periods{map[string]bool{}, map[[2]string]int64{}}
		for round := range 300 {
			r := request()
			for range g.IntN(5) / 4 * 2000 { // more than an entry collects
				p.write(g, r, n.stamp.TimeMs)
			}
			n.execute(r)
			n.stamp.TimeMs += g.Int64N(40)
			p.expire(n.stamp.TimeMs)

			prefix, command := g.path(4), "SEALPREFIX "
			if sealed := slices.Sorted(maps.Keys(p.sealed)); len(sealed) > g.IntN(8) {
				prefix, command = g.pick(append(sealed, prefix)...), "UNSEALPREFIX "
			}
			changed := 0
			if p.sealed[prefix] != (command == "SEALPREFIX ") {
				changed = 1
			}
			if delete(p.sealed, prefix); command == "SEALPREFIX " {
				p.sealed[prefix] = true
			}
			p.expire(n.stamp.TimeMs)
			rows, keys := p.rows()
			hash := g.path(4) + "h"
			want := fmt.Sprintf(":%d :%d :%d :%d", changed, len(keys), len(keys), keys[hash])
			got := render(n.execute(request(command+prefix, "DBSIZE", `EVAL 'return #redis.call("KEYS", "*")' 0`, "HLEN "+hash)).Replies)
			if got != want || !slices.Equal(recordLines(t, n.Snapshot()), rows) || n.Stats().SealedPrefixes != len(p.sealed) {
				t.Fatalf("round %d: %s%s and the counts gave %s, want %s; or the rows differ", round, command, prefix, got, want)
			}
			if g.IntN(10) == 0 {
				n.restart()
			}
		}
		for prefix := range p.sealed {
			n.check("UNSEALPREFIX "+prefix, ":1")
		}
		n.stamp.TimeMs += 100
		if n.propose(fsm.Tick()); n.Stats().MemoryBytes != 0 {
			t.Fatalf("%d bytes were never collected", n.Stats().MemoryBytes)
		}
	}
}

func TestSuspendedDeadlinesCostOneLook(t *testing.T) {
	n := newNode(t)
	n.load(1000, func(i int) []string { return []string{"SET", "p:" + strconv.Itoa(i), "1", "PX", "5"} })
	n.execute(request("HSETEX p:h PX 5 FIELDS 1 f 1", "SEAL p:own EX 1", "SEALPREFIX p:"))
	n.stamp.TimeMs += 2000
	n.check("DBSIZE", ":1001")
	n.propose(fsm.Tick())
	n.restart()
	if stats := n.Stats(); n.Due(n.stamp.TimeMs+1e9) || stats.Databases[0] != (fsm.DatabaseStats{Keys: 1001}) || stats.SealedKeys != 1 {
		t.Fatalf("there is work left, or the counts are wrong: %+v", stats)
	}
	if _, ok := n.Read(n.batch(request("GET p:1", "HGETALL p:h", "DBSIZE", "SEALEDPREFIXES")), n.stamp.TimeMs); !ok {
		t.Fatal("reads have to go through the log")
	}
	if backup := restored(t, written(t, n.Snapshot().WithoutMembers())); backup.Stats().SealedPrefixes != 1 {
		t.Fatal("a backup loses the prefix")
	}
}

func TestUnsealingLooksAgainOnlyAtDeadlinesSinceItsSeal(t *testing.T) {
	n := newNode(t)
	n.load(5000, numbered("SET nov:%d 1 PX 5"))
	n.check("SEALPREFIX nov:", ":1")
	n.stamp.TimeMs += 10
	n.collectAll()
	n.execute(request("SET dec:a 1 PX 5", "SEALPREFIX dec:", "SEALPREFIX nov:1"))
	n.stamp.TimeMs += 10
	n.execute(request("UNSEALPREFIX dec:", "UNSEALPREFIX nov:1"))
	if keys := n.Stats().Databases[0].Keys; n.Due(n.stamp.TimeMs) || keys != 5000 {
		t.Fatalf("there is work left, or %d keys are counted", keys)
	}
}

func TestAWatchFromLevel1KnowsNoNames(t *testing.T) {
	n, watch, exec := newLevel1Node(t), request(), request()
	watch.AddWatch(1, words("p:a"))
	n.execute(watch)
	n.expect(fsm.RaiseLevel(2), fsm.OutcomeApplied)
	watch.Reset()
	watch.AddWatch(1, words("q"))
	n.execute(watch)
	n.check("SEALPREFIX p:", ":1")
	exec.AddTransaction(transaction("PING"), 1, 2)
	if got := render(n.execute(exec).Replies); got != "nil-array" {
		t.Fatalf("EXEC gave %s", got)
	}
}

func TestSealedPrefixesOfAnyNumberOfLengthsHold(t *testing.T) {
	n := newNode(t)
	for length := 1; length <= 40; length++ {
		n.check("SEALPREFIX "+strings.Repeat("a", length)+":", ":1")
		for _, other := range []int{1, (length + 1) / 2, length} {
			n.check("SEALED "+strings.Repeat("a", other)+":key", ":1")
		}
		n.check("SEALED "+strings.Repeat("a", length+1)+":key", ":0")
	}
}

func TestSealedPrefixesHaveLimits(t *testing.T) {
	n := newNode(t)
	n.check("SEALPREFIX "+strings.Repeat("x", 1025), "-ERR a sealed prefix has 1 to 1024 bytes")
	n.load(10_000, func(i int) []string { return []string{"SEALPREFIX", "p:" + strconv.Itoa(i) + ":"} })
	n.check("SEALPREFIX more", "-ERR at most 10000 prefixes")
	n.check("SEALPREFIX p:77:", ":0")
	n.check("INCR p:9999:n", "-SEALED")
	n.check("INCR p:10000:n", ":1")
	n.check("UNSEALPREFIX p:77:", ":1")
	n.check("SEALPREFIX more", ":1")
}
