package fsm_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/fsm"
)

const (
	deniedKey     = "-NOPERM No permissions to access a key"
	deniedCommand = "-NOPERM User app has no permissions to run the "
)

// as gives an empty request of an ACL user, as the user is now.
func (n *node) as(name string) *fsm.Request {
	return &fsm.Request{User: name, UserID: n.Stats().Users.Named(name).ID()}
}

// checkAs runs a line for the connection of a request. The reply must start with want.
func (n *node) checkAs(user *fsm.Request, line, want string) {
	n.t.Helper()
	r := user.Sibling()
	r.Add(words(split(line)...))
	if got := render(n.execute(r).Replies); !strings.HasPrefix(got, want) {
		n.t.Fatalf("%.200s gave %.200s, want %s", line, got, want)
	}
}

func TestTheStateMachineJudgesAtEveryDepth(t *testing.T) {
	n := newNode(t)
	n.check("ACL SETUSER app ~a:* %R~r:* +@all -decr", "+OK")
	n.execute(request("ONCE b:id AS t INCR b:k", "SEALPREFIX b:x", "SEALPREFIX r:x", "SEALPREFIX r", "ONCE a:known AS t INCR b:k",
		"JOURNAL CREATE theirs b:", "JOURNAL CREATE readable r:"))
	n.restart()
	app := n.as("app")
	app.Admin = true // which counts for nothing
	for line, want := range map[string]string{
		"ONCE b:id AS t INCR a:k": deniedKey, "ONCE r:id INCR a:k": deniedKey, "ONCE a:id INCR b:k": deniedKey,
		"ONCE a:known AS t INCR b:k": deniedKey, "RECEIPT b:id": deniedKey, "RECEIPT r:id": "nil",
		"ONCE a:id DECR a:k": deniedCommand + "'decr'", "ATOMIC 2 INCR a:k 2 INCR b:k": deniedKey,
		`ATOMIC 2 INCR a:k 3 EVAL "redis.call('GET','b:k')" 0`:    "-ERR ACL failure in script: No permissions to access a key",
		`EVAL "redis.call('ONCE','b:id','AS','t','DEL','a:k')" 0`: "-ERR ACL failure in script: No permissions to access a key",
		`EVAL "redis.call('ATOMIC',2,'DECR','a:k')" 0`:            "-ERR ACL failure in script: User app has no permissions to run the 'decr'",
		"SEALPREFIX a": deniedKey, "SEALPREFIX r:y": deniedKey, "UNSEALPREFIX b:x": deniedKey, "SEALEDPREFIXES": `["r:x"]`,
		`EVAL "redis.call('ACL','DELUSER','app')" 0`: "-ERR This Redis command is not allowed from script",
		"ONCE a:id ACL DELUSER app":                  "-ERR ONCE takes a write command",
		"AMEND why INCR b:k":                         deniedKey, `AMEND why EVAL "redis.call('DEL','b:k')" 0`: "-ERR ACL failure in script: No permissions",
		"AMEND why ACL DELUSER app": "-ERR 'acl|deluser' is not allowed inside AMEND", "JOURNAL CREATE mine a": deniedKey,
		"JOURNAL DROP theirs": deniedKey, "JOURNAL DROP readable": deniedKey, "JOURNAL DROP nosuch": deniedKey,
		"JOURNAL LIST":             `[["name", "readable", "prefix", "r:", "keep", nil, "length", :0, "since", :1800000000000]]`,
		"ATOMIC 3 ACL DELUSER app": "-ERR 'acl|deluser' is not allowed inside ATOMIC",
	} {
		n.checkAs(app, line, want)
	}
	steps := app.Sibling()
	steps.AddWatch(1, words("a:k", "b:k"))
	steps.AddTransaction(transaction("INCR a:k", "GET b:k"), 0, 0)
	steps.AddTransaction(transaction("ACL SETUSER app resetkeys", "INCR a:k"), 0, 0)
	want := deniedKey + " -EXECABORT Transaction discarded because of: " + deniedKey[1:] + " [+OK, " + deniedKey + "]"
	if got := render(n.execute(steps).Replies); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	n.check("EXISTS a:k", ":0")
}

func TestOnlyPlainTextAndAStarCoversAPrefix(t *testing.T) {
	n := newNode(t)
	for pattern, covers := range map[string]bool{
		`a\[1]:*`: true, `a*`: true, `*`: true, `a\[1]:x*`: false, `a\[1]:`: false, `a?1]:*`: false, `*1]:*`: false, `a\[1]:\*`: false,
	} {
		n.do("ACL", "SETUSER", "app", "reset", "+@all", "~"+pattern)
		n.checkAs(n.as("app"), "SEALPREFIX a[1]:", map[bool]string{true: ":", false: deniedKey}[covers])
	}
}

func TestAUserThatIsMadeAgainIsAnother(t *testing.T) {
	n := newNode(t)
	n.check("ACL SETUSER app ~* +@all", "+OK")
	old, before := n.as("app"), n.Stats().Users
	n.check("ACL DELUSER app", ":1")
	n.restart()
	n.check("ACL SETUSER app ~* +@all", "+OK")
	n.checkAs(old, "GET k", deniedCommand+"'get'")
	n.checkAs(n.as("app"), "GET k", "nil")
	if now := n.Stats().Users; !now.Deleted(before.Named("app")) || now.Deleted(now.Named("app")) || before.Deleted(now.Named("app")) {
		t.Error("Deleted is wrong")
	}
}

func TestALaggingNodeNeverSendsAnACLUserAsDefault(t *testing.T) {
	n := newNode(t)
	n.check("ACL SETUSER app +@all", "+OK")
	r := n.as("app")
	r.Add(words("GET", "k"))
	batch := fsm.Batch{Origin: testOrigin, Sequence: n.sequence + 1, Requests: []*fsm.Request{r}, Level: 1}.Encode()
	if got := render(n.propose(batch).Responses[0].Replies); got != deniedKey {
		t.Fatalf("got %s", got)
	}
}

func TestUsersHaveLimits(t *testing.T) {
	n := newNode(t)
	many := func(count int, form string) []string {
		args := []string{"ACL", "SETUSER", "app"}
		for i := range count {
			args = append(args, fmt.Sprintf(form, i))
		}
		return args
	}
	for want, args := range map[string][]string{
		"limited to 16 passwords": many(17, ">%d"), "limited to 256 key patterns": many(257, "~%d"),
		"limited to 512 bytes": many(1, "~%512d"), "16 KiB of rules": many(50, "~%0400d"),
		"1 to 128 bytes": {"ACL", "SETUSER", strings.Repeat("n", 129)},
	} {
		if got := n.do(args...); !strings.Contains(got, want) || n.Stats().Users.LastID() != 0 {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
	large := many(36, "~%0400d")
	for i := 0; !strings.Contains(n.do(large...), "8 MiB of rules in all"); i++ {
		if large[2] = strconv.Itoa(i); i == 1000 {
			t.Fatal("the users' size has no limit")
		}
	}
	n.stamp.DiskLow, n.stamp.MaxMemoryBytes = true, 1
	n.check("ACL SETUSER app +@all -get -set -@hash", "+OK")
	n.check("ACL DELUSER app", ":1")
}

func TestMatchingIsChargedAsWork(t *testing.T) {
	n := newNode(t)
	n.check("ACL SETUSER app +@all ~*"+strings.Repeat("a", 400)+"b", "+OK")
	r := n.as("app")
	r.Add(words("GET", strings.Repeat("a", 1<<20)))
	r.Add(words("PING"))
	if response := n.execute(r); response.Ran != 1 || !strings.Contains(string(response.Replies), "work limit") {
		t.Fatalf("ran %d steps, and replied %q", response.Ran, response.Replies)
	}
}

// Two clusters differ only in what another tenant holds. A tenant must get the same replies from both, and leave that as it is.
func TestATenantNeitherSeesNorChangesAnothersData(t *testing.T) {
	const seed, rounds = 1, 200
	theirs := func(n *node) []string {
		return slices.DeleteFunc(recordLines(t, n.Snapshot()), func(line string) bool { return !strings.Contains(line, "b:") || strings.Contains(line, "a:") })
	}
	full, empty := newNode(t), newNode(t)
	full.execute(request("SET b:0 7", "HSET b:1 f 7", "RPUSH b:2 7", "SADD b:3 7", "ZADD b:4 7 f", "PFADD b:5 7", "ONCE b:0 AS 1 INCR b:0", "SEALPREFIX b:6"))
	empty.execute(request("PING"))
	before, random, served := theirs(full), rand.New(rand.NewPCG(seed, 0)), 0
	for _, n := range []*node{full, empty} {
		n.check("ACL SETUSER app ~a:* +@all -@dangerous -scan -randomkey -dbsize", "+OK")
	}
	for range rounds {
		r := full.as("app")
		for _, cmd := range fsm.Commands() {
			r.Add(words(wrapAtRandom(random, randomCall(random, cmd))...))
		}
		got, want := full.execute(r).Replies, empty.execute(r).Replies
		if !bytes.Equal(got, want) {
			t.Fatalf("with seed %d, the other's data turns\n%s\ninto\n%s", seed, render(want), render(got))
		}
		served += bytes.Count(got, []byte("\n:"))
	}
	if after := theirs(full); len(before) < 6 || !slices.Equal(before, after) || served < 2*rounds {
		t.Fatalf("with seed %d and %d counts served, %q became %q", seed, served, before, after)
	}
}

func randomCall(random *rand.Rand, cmd *fsm.Command) []string {
	call := []string{cmd.Name()}
	length := max(cmd.Arity(), -cmd.Arity())
	if cmd.Arity() < 0 {
		length += random.IntN(3)
	}
	for len(call) < length {
		options := strings.Fields("0 1 2 -1 f LEFT MIN FIELDS GET REPLACE")
		digit := strconv.Itoa(random.IntN(7))
		call = append(call, []string{"a:" + digit, "a:" + digit, "b:" + digit, "1", options[random.IntN(len(options))]}[random.IntN(5)])
	}
	return call
}

func wrapAtRandom(random *rand.Rand, call []string) []string {
	return append([][]string{
		nil, nil, {"ATOMIC", strconv.Itoa(len(call))}, {"EVAL", "return redis.pcall(unpack(ARGV))", "0"},
		{"ONCE", fmt.Sprint("a:", random.Uint64())}, {"ONCE", "b:0", "AS", "1"},
	}[random.IntN(6)], call...)
}

func BenchmarkUsers(b *testing.B) {
	for _, user := range []string{"default", "app"} {
		b.Run(user, func(b *testing.B) {
			n := newNode(b)
			n.check("ACL SETUSER app ~a:* +@read +@write +@connection -@dangerous -scan -randomkey", "+OK")
			r := &fsm.Request{}
			if user == "app" {
				r = n.as(user)
			}
			for i := range 100 {
				r.Add(words("INCR", fmt.Sprint("a:", i)))
			}
			for b.Loop() {
				n.execute(r)
			}
		})
	}
}
