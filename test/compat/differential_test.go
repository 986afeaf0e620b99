package compat

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/internal/redistest"
	"tally/internal/reply"
	"tally/test/internal/rig"
)

const (
	conversationLength = 100
	maxReports         = 5
)

// TestAgreesWithRedis holds the same random conversations with Redis and with a follower.
// TALLY_TEST_SEED chooses other conversations, and TALLY_TEST_CONVERSATIONS how many for each protocol.
func TestAgreesWithRedis(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("Tally follows Redis on x86-64; its floats and globs differ elsewhere")
	}
	// Make Redis keep its small hashes in order whatever they hold.
	redis := redistest.Start(t, "--hash-max-listpack-value", "1mb")
	tally := rig.Start(t, 3).Follower().Addr()
	seed, conversations := setting(t, "TALLY_TEST_SEED", 1), setting(t, "TALLY_TEST_CONVERSATIONS", 200)
	t.Logf("seed %d", seed)
	for _, protocol := range []uint64{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			pair := serverPair{t, protocol, connect(t, redis), connect(t, tally)}
			random := generator{rand.New(rand.NewPCG(seed, protocol))}
			for i, reports := uint64(0), 0; i < conversations && reports < maxReports; i++ {
				found := pair.compare(append(random.conversation(conversationLength), inventory()...))
				if found == nil {
					continue
				}
				if found = pair.shrink(found); !knownAbort(found) {
					t.Errorf("seed %d, conversation %d:\n%s", seed, i, found)
					reports++
				}
			}
		})
	}
}

func setting(t *testing.T, name string, fallback uint64) uint64 {
	text, set := os.LookupEnv(name)
	if !set {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// inventory reads back everything that a conversation can have written.
func inventory() []command {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(values["key"], values["hash"], values["aList"], values["aSet"], values["aSorted"], values["lexicon"]))))
	commands := []command{{args: []string{"DISCARD"}}}
	for _, database := range []string{"0", "1", "15"} {
		commands = append(commands, command{args: []string{"SELECT", database}}, command{args: []string{"DBSIZE"}})
		for _, key := range keys {
			commands = append(commands, command{args: []string{"LRANGE", key, "0", "-1"}}, command{args: []string{"ZRANGE", key, "0", "-1", "WITHSCORES"}})
			for _, name := range []string{"GET", "HGETALL", "SMEMBERS", "PEXPIRETIME"} {
				commands = append(commands, command{args: []string{name, key}})
			}
		}
	}
	return commands
}

// server is a connection for each client.
type server [clients]*client.Conn

func connect(t *testing.T, addr string) (s server) {
	for i := range s {
		conn, err := client.Dial(t.Context(), addr, client.Options{Timeout: rig.Patience})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		s[i] = conn
	}
	return s
}

// play empties the server and returns a reply for each command.
func (s server) play(t *testing.T, protocol uint64, commands []command) (replies []client.Value) {
	for _, conn := range s {
		conn.Send("RESET")
		conn.Send("HELLO", fmt.Sprint(protocol))
		conn.Send("FLUSHALL")
		if got := receive(t, conn, 3); slices.ContainsFunc(got, isError) {
			t.Fatalf("starting afresh: %v", got)
		}
	}
	for i, c := range commands {
		s[c.client].Send(c.args...)
		if c.flush || i+1 == len(commands) || commands[i+1].client != c.client {
			replies = append(replies, receive(t, s[c.client], i+1-len(replies))...)
		}
	}
	return replies
}

func isError(v client.Value) bool { return v.Kind == reply.KindError }

func receive(t *testing.T, conn *client.Conn, count int) (replies []client.Value) {
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
	for range count {
		value, err := conn.Receive()
		if err != nil && !isError(value) {
			t.Fatal(err)
		}
		replies = append(replies, value)
	}
	return replies
}

type serverPair struct {
	t            *testing.T
	protocol     uint64
	redis, tally server
}

// disagreement is a conversation up to the first reply that differs.
type disagreement struct {
	commands     []command
	redis, tally client.Value
}

func (d *disagreement) String() string {
	var text strings.Builder
	for _, c := range d.commands {
		fmt.Fprintf(&text, "client %d: %q\n", c.client, c.args)
	}
	return fmt.Sprintf("%sRedis: %.500s\nTally: %.500s", &text, d.redis, d.tally)
}

func (p serverPair) compare(commands []command) *disagreement {
	redis, tally := p.redis.play(p.t, p.protocol, commands), p.tally.play(p.t, p.protocol, commands)
	var queued [clients][][]string
	for i, c := range commands {
		same := agree(c.args, redis[i], tally[i])
		switch {
		case redis[i].String() == "+QUEUED":
			queued[c.client] = append(queued[c.client], c.args)
		case c.args[0] == "MULTI" && !isError(redis[i]):
			queued[c.client] = nil
		case c.args[0] == "EXEC" && len(redis[i].Items) > 0 && len(redis[i].Items) == len(tally[i].Items):
			same = true
			for j, args := range queued[c.client] {
				same = same && agree(args, redis[i].Items[j], tally[i].Items[j])
			}
		}
		if !same {
			return &disagreement{commands[:i+1], redis[i], tally[i]}
		}
	}
	return nil
}

// shrink drops ever shorter runs of commands, as long as the servers still disagree.
func (p serverPair) shrink(found *disagreement) *disagreement {
	for run := len(found.commands) / 2; run > 0; run /= 2 {
		for at := 0; at+run < len(found.commands); {
			if shorter := p.compare(slices.Concat(found.commands[:at], found.commands[at+run:])); shorter != nil {
				found = shorter
			} else {
				at += run
			}
		}
	}
	return found
}
