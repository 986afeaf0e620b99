package fsm_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
	"tally/fsm/internal/journal"
)

// replayed is what a follower of a journal knows. It checks that each record starts from what it holds.
type replayed struct {
	t         *testing.T
	kinds     map[string]string
	values    map[part]string
	deadlines map[part]int64 // a key's own has the empty field
	seals     map[string]int64
	prefixes  periods
}

// A part is a string or a field.
type part struct{ key, field string }

const journaledPrefix = "k1"

var replaySeeds = flag.Int("replay-seeds", 6, "how many seeds TestReplayingAJournalGivesTheKeys tries")

// stateAtSince reads the keys as they are when a journal starts.
func stateAtSince(t *testing.T, n *node) *replayed {
	m := &replayed{t, map[string]string{}, map[part]string{}, map[part]int64{}, map[string]int64{}, periods{sealed: map[string]bool{}}}
	deadline := func(args ...string) int64 {
		deadlineMs, _ := strconv.ParseInt(strings.Trim(n.do(args...), "[:]"), 10, 64)
		return max(deadlineMs, 0)
	}
	_ = n.Snapshot().Each(func(r fsm.Record) error {
		key, field := string(r.Key), string(r.Field)
		if r.DB != 0 || !strings.HasPrefix(key, journaledPrefix) {
			return nil
		}
		if r.Sealed {
			m.seals[key] = r.DeadlineMs
		}
		if r.Type != fsm.TypeNone {
			m.kinds[key], m.values[part{key, field}], m.deadlines[part{key, ""}] = string(r.Type), string(r.Value), deadline("PEXPIRETIME", key)
		}
		if r.Type == fsm.TypeHash {
			m.deadlines[part{key, field}] = deadline("HPEXPIRETIME", key, "FIELDS", "1", field)
		}
		return nil
	})
	return m
}

func (m *replayed) apply(r *journal.Record) {
	key, kind := string(r.Key), string(r.Type)
	at := part{key, string(r.Field)}
	old, exists := m.values[at]
	fits := string(r.Old) == old && (r.Old != nil) == (exists && kind != "set")
	switch r.Op {
	case journal.OpSet:
		fits = fits && (!exists || m.kinds[key] == kind) && addsUp(r)
		m.kinds[key], m.values[at] = kind, string(r.New)
	case journal.OpDel, journal.OpExpired:
		fits = fits && exists && m.kinds[key] == kind && m.deadlines[at] == r.DeadlineMs && (r.Op == journal.OpDel) == (r.Command != nil)
		delete(m.values, at)
		delete(m.deadlines, at)
	case journal.OpDeadline:
		oldMs, _ := strconv.ParseInt(string(r.Old), 10, 64)
		fits, m.deadlines[at] = m.deadlines[at] == oldMs, r.DeadlineMs
	case journal.OpSeal, journal.OpUnseal:
		fits = m.applySeal(r)
	}
	if !fits {
		m.t.Fatalf("%.300s doesn't follow from %.100q, %t, with the deadline %d", describe(r), old, exists, m.deadlines[at])
	}
}

func addsUp(r *journal.Record) bool {
	number := func(text []byte) float64 {
		n, _ := strconv.ParseFloat(string(text), 64)
		return n
	}
	old, by, sum := number(r.Old), number(r.By), number(r.New)
	if !strings.Contains(string(r.Command), "cr") {
		return r.By == nil || string(r.Command) == "zadd"
	}
	return r.By != nil && (old+by == sum || max(old, -old, by, -by) > 1e12)
}

func (m *replayed) applySeal(r *journal.Record) (fits bool) {
	sealing := r.Op == journal.OpSeal
	if prefix := string(r.Prefix); r.Prefix != nil {
		fits, m.prefixes.sealed[prefix] = m.prefixes.sealed[prefix] != sealing, sealing
		return fits
	}
	deadlineMs, sealed := m.seals[string(r.Key)]
	if delete(m.seals, string(r.Key)); sealing {
		m.seals[string(r.Key)] = r.DeadlineMs
		return !sealed
	}
	return sealed && deadlineMs == r.DeadlineMs
}

// rows are as recordLines gives them, once all that is dead has been collected.
func (m *replayed) rows() (rows []string) {
	exists := map[string]bool{}
	add := func(kind string, at part, deadlinesMs ...int64) {
		deadlineMs, suspended := int64(startMs), m.prefixes.covers(at.key)
		if deadlinesMs = slices.DeleteFunc(deadlinesMs, func(ms int64) bool { return ms == 0 || suspended }); len(deadlinesMs) > 0 {
			deadlineMs = slices.Min(deadlinesMs)
		}
		_, sealed := m.seals[at.key]
		rows = append(rows, fmt.Sprintf("0 %s %s/%s=%s %d %t", kind, at.key, at.field, m.values[at], deadlineMs-startMs, sealed || suspended))
	}
	for at := range m.values {
		exists[at.key] = true
		add(m.kinds[at.key], at, m.deadlines[at], m.deadlines[part{at.key, ""}])
	}
	for key, deadlineMs := range m.seals {
		if !exists[key] {
			add("none", part{key, ""}, deadlineMs)
		}
	}
	slices.Sort(rows)
	return rows
}

// journaledTemplates adds to templates what only a replay can check.
var journaledTemplates = strings.Split("SEALPREFIX K|HINCRBYFLOAT K F N|SET K V KEEPTTL|HSETEX K KEEPTTL FIELDS 1 F V|HGETEX K PERSIST FIELDS 1 F|"+
	"RENAMENX K K|INCREX K BYFLOAT N|MSETEX 2 K V K V PX T|PFADD K F|PFMERGE K K|RPUSH K F|LMOVE K K LEFT LEFT|"+
	"SADD K F F|SREM K F F|SPOP K|SMOVE K K F|SUNIONSTORE K K K|ZADD K N F N F|ZINCRBY K N F|ZADD K INCR N F|ZREM K F|ZPOPMIN K 2|"+
	"ZREMRANGEBYRANK K 0 1|ZUNIONSTORE K 2 K K|SADD K F "+tooLongToPack+"|ZADD K N F N "+tooLongToPack, "|")

var tooLongToPack = strings.Repeat("m", 100)

// journaledCommand has few keys, half of them under the journal, and sometimes an ATOMIC, a script or an AMEND around it.
func (g *generator) journaledCommand(depth int) []string {
	switch wrapper := g.IntN(20); {
	case depth < 2 && wrapper == 0:
		args := []string{"ATOMIC"}
		for range 1 + g.IntN(3) {
			inner := g.journaledCommand(depth + 1)
			args = append(append(args, strconv.Itoa(len(inner))), inner...)
		}
		return append(args, "3", "INCRBY", "k10n", g.pick("1", "undo"))
	case depth < 2 && wrapper == 1:
		return append([]string{"EVAL", "redis.pcall(unpack(ARGV)) return redis.call('INCR', 'k1n')", "0"}, g.journaledCommand(depth+1)...)
	case depth == 0 && wrapper < 6:
		return append([]string{"AMEND", "why"}, g.journaledCommand(depth)...)
	}
	var args []string
	line := g.command()
	if g.IntN(5) == 0 || string(line[0]) == "JOURNAL" {
		line = g.fill(g.pick(journaledTemplates...))
	}
	for _, word := range line {
		if arg := string(word); len(arg) > 1 && arg[0] == 'k' && arg[1] <= '9' {
			args = append(args, g.pick("k1", "k1", "k10", "k10", "k11", "k12", "k100", "k3", "k4", "k"))
		} else {
			args = append(args, arg[:min(len(arg), 100)])
		}
	}
	return args
}

func (g *generator) journaledRequest(sealsPrefixes bool) *fsm.Request {
	r := &fsm.Request{Admin: true}
	for range 1 + g.IntN(12) {
		args := g.journaledCommand(0)
		if name := args[0]; name != "SELECT" && (sealsPrefixes || !slices.Contains(args, "SEALPREFIX")) {
			r.Add(words(args...))
		}
		if sealsPrefixes && g.IntN(10) == 0 {
			r.Add(words("UNSEALPREFIX", g.pick("k", "k1", "k10", "k11", "k12", "k100")))
		}
		if g.IntN(10) == 0 {
			r.Add(words("DEL", g.pick("k1", "k10", "k11", "k12", "k3"))) // or most keys would soon hold strings
		}
	}
	// More than one entry collects, so that commands come across what is dead.
	for i := range g.IntN(15) / 14 * 600 {
		r.Add(words("SET", "burst"+strconv.Itoa(i), "1", "PX", "1"))
	}
	return r
}

func (n *node) collectAll() {
	for n.propose(fsm.Tick()); n.Due(n.stamp.TimeMs); {
		n.propose(fsm.Tick())
	}
}

func TestReplayingAJournalGivesTheKeys(t *testing.T) {
	ops := map[journal.Op]int{}
	for seed := range uint64(*replaySeeds) {
		g, n := newGenerator(t, seed), newNode(t)
		for range 20 {
			n.execute(g.journaledRequest(false))
		}
		for _, key := range []string{"k1", "k10", "k11", "k12", "k100"} {
			if n.do("TYPE", key) == "+list" { // whose removal can't be replayed
				n.execute(request("UNSEAL "+key, "DEL "+key))
			}
		}
		n.check("JOURNAL CREATE j "+journaledPrefix+" KEEP 10", "+OK")
		m, seen := stateAtSince(t, n), journal.ID{}
		for round := range 60 {
			for range 1 + g.IntN(8) {
				n.stamp.TimeMs += g.Int64N(150)
				n.execute(g.journaledRequest(true))
			}
			if g.IntN(5) == 0 {
				n.restart()
			}
			n.collectAll()
			n.follow(&seen, func(r *journal.Record) {
				ops[r.Op]++
				m.apply(r)
			})
			want := slices.DeleteFunc(recordLines(t, n.Snapshot()), func(row string) bool {
				return row[0] != '0' || !strings.HasPrefix(strings.Fields(row)[2], journaledPrefix)
			})
			if got := m.rows(); !slices.Equal(got, want) {
				t.Fatalf("in round %d the journal gives\n%.100q, and the keys are\n%.100q", round, got, want)
			}
		}
	}
	if len(ops) != 6 {
		t.Fatalf("not every op was seen: %v", ops)
	}
}
