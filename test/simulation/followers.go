package simulation

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"tally/internal/client"
)

const (
	followEvery = 200 * time.Millisecond
	// journalFollowed is counted for each follower that has ended with what the keys hold.
	journalFollowed = "journal-followed"

	// listValues is Lua that gives a line "key/field value" for each string and field under the prefix ARGV[1].
	listValues = `local lines = {}
for _, key in ipairs(redis.call('KEYS', ARGV[1] .. '*')) do
	local all = redis.call('TYPE', key).ok == 'hash' and redis.call('HGETALL', key) or {'', redis.call('GET', key)}
	for i = 1, #all, 2 do lines[#lines + 1] = key .. '/' .. all[i] .. ' ' .. all[i + 1] end
end
local values = table.concat(lines, '\n')
`
	// The first try stores the state at the journal's start, for any later one to read.
	firstValues   = listValues + `redis.call('SETNX', KEYS[1], values) return redis.call('GET', KEYS[1])`
	currentValues = listValues + `return values`
)

// A follower starts a journal under load, and keeps a copy of its keys from its records alone. It reads
// through one node after another.
type follower struct {
	w       *world
	random  *rand.Rand
	prefix  string // and the journal's name
	seen    string
	values  map[string]string
	reasons map[string]int // counts the records of each amendment

	concluding, agrees atomic.Bool
	difference         atomic.Pointer[string]
}

// startFollowers follows workloads with undone ATOMICs, fields, expiry and seals, and the keys that are amended.
func (w *world) startFollowers() {
	for i, prefix := range []string{"transfer-", "hash-", "window-", "seal-", amendedPrefix} {
		f := &follower{w: w, random: rand.New(rand.NewPCG(uint64(w.scenario.Seed), uint64(1<<32+i))), prefix: prefix, seen: "0", reasons: map[string]int{}}
		w.followers = append(w.followers, f)
		go f.run()
	}
}

// send runs a pipeline through some node that is up, and gives the last reply.
func (f *follower) send(commands ...[]string) (value client.Value, err error) {
	for _, at := range f.random.Perm(len(f.w.machines)) {
		if conn := connectToWrite(f.w.machines[at]); conn != nil {
			defer conn.Close()
			for _, command := range commands {
				conn.Send(command...)
			}
			_ = conn.Flush() // Receive reports it
			for range commands {
				value, err = conn.Receive()
			}
			f.checkError(commands, err)
			return value, err
		}
	}
	return value, errors.New("no node is up")
}

func (f *follower) checkError(commands [][]string, err error) {
	switch refusal, _ := errors.AsType[client.Error](err); refusal.Code() {
	case "", "TRYAGAIN", "UNKNOWN", "OOM", "EXECABORT":
	default:
		f.w.violate("a reply that no fault explains: %.100q got %v", commands, err)
	}
}

func parseValues(lines string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[name] = value
	}
	return values
}

// pause is as long as that of other clients, since some scenarios need a cluster that is nearly idle.
func (f *follower) pause() {
	time.Sleep(followEvery)
	for paused := followEvery; paused < f.w.scenario.ClientPause && !f.concluding.Load(); paused += followEvery {
		time.Sleep(followEvery)
	}
}

func (f *follower) start() {
	for time.Sleep(time.Duration(f.random.Int64N(int64(3 * time.Second)))); f.values == nil; {
		f.pause()
		replies, err := f.send([]string{"MULTI"}, []string{"JOURNAL", "CREATE", f.prefix, f.prefix},
			[]string{"EVAL", firstValues, "1", "since-" + f.prefix, f.prefix}, []string{"EXEC"})
		if err == nil {
			f.values = parseValues(replies.Items[1].Text)
		}
	}
}

func (f *follower) run() {
	var amendments amender
	for f.start(); !f.agrees.Load(); f.pause() {
		concluding := f.concluding.Load()
		if f.prefix == amendedPrefix && !concluding {
			amendments.step(f)
		}
		if f.catchUp() && concluding {
			amendments.check(f)
			f.compare()
		}
	}
}

// catchUp reports whether it has reached the journal's end.
func (f *follower) catchUp() bool {
	for {
		count := 1 + f.random.IntN(500)
		streams, err := f.send([]string{"XREAD", "COUNT", fmt.Sprint(count), "BLOCK", "20", "STREAMS", f.prefix, f.seen})
		if err != nil || len(streams.Items) == 0 {
			return err == nil
		}
		entries := streams.Items[0].Items[1].Items
		for _, entry := range entries {
			f.seen = entry.Items[0].Text
			f.apply(entry.Items[1].Items)
		}
		if len(entries) < count {
			return true
		}
	}
}

func (f *follower) apply(fields []client.Value) {
	r := map[string]string{}
	for i := 0; i < len(fields); i += 2 {
		r[fields[i].Text] = fields[i+1].Text
	}
	name, op := r["key"]+"/"+r["field"], r["op"]
	held, exists := f.values[name]
	if op != "set" && op != "del" && (op != "expired" || !exists) { // a key may have died before the journal began
		return
	}
	if held != r["old"] {
		f.w.violate("a journal doesn't explain its keys: %s is %v, but the records before it leave %q", f.seen, r, held)
	}
	if delete(f.values, name); op == "set" {
		f.values[name] = r["new"]
	}
	f.reasons[r["reason"]]++
}

// compare may meet an expiry or a write that was in doubt, so only a difference that lasts is a violation.
func (f *follower) compare() {
	lines, err := f.send([]string{"EVAL_RO", currentValues, "0", f.prefix})
	if err != nil {
		return
	}
	values := parseValues(lines.Text)
	if maps.Equal(values, f.values) {
		f.w.journal.countEvent(journalFollowed)
		f.agrees.Store(true)
		return
	}
	extra := maps.Clone(f.values)
	maps.DeleteFunc(extra, func(name, value string) bool { return values[name] == value })
	maps.DeleteFunc(values, func(name, value string) bool { return f.values[name] == value })
	difference := fmt.Sprintf("its records give %v, and they hold %v", extra, values)
	f.difference.Store(&difference)
}

// concludeFollowers comes after the load has stopped.
func (w *world) concludeFollowers() {
	for _, f := range w.followers {
		f.concluding.Store(true)
	}
	for _, f := range w.followers {
		if w.await(expectBound, f.agrees.Load) || w.over() {
			continue
		}
		if difference := f.difference.Load(); difference != nil {
			w.violate("a journal doesn't explain its keys: %s", *difference)
		} else {
			w.violate("the follower of the journal %s never reached its end", f.prefix)
		}
	}
}
