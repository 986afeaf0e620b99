package resp

import (
	"regexp"
	"strings"
	"testing"

	"tally/fsm"
	"tally/internal/redistest"
)

func TestEachLocalRowHasAHandler(t *testing.T) {
	handlers := locals()
	for _, row := range fsm.Commands() {
		if _, handled := handlers[row.Name()]; handled != row.Local() {
			t.Errorf("%s: local is %v, but handled is %v", row.Name(), row.Local(), handled)
		}
		delete(handlers, row.Name())
	}
	if len(handlers) > 0 {
		t.Errorf("handlers without a row: %v", handlers)
	}
}

// These are answered alike by every Redis from 7.0 on.
const sharedWithRedis = `
GET a;GET;MULTI;EXEC;HELLO;HELLO 2 AUTH default no;AUTH no;AUTH a b c;AUTH nobody secret;AUTH secret;AUTH no;PING
PING a;PING a b;ECHO "a\x00\n";echo 'it\'s';ECHO;SELECT 16;SELECT -1;SELECT 01;SELECT 15;SELECT 0
HELLO 4;HELLO x;HELLO 2 AUTH a;HELLO 2 what;HELLO 2 SETNAME "a b"
CLIENT;CLIENT what;CLIENT ID 1;CLIENT GETNAME;CLIENT SETNAME "a b";CLIENT SETNAME a;CLIENT GETNAME;CLIENT SETNAME "";CLIENT GETNAME
CLIENT LIST TYPE x;CLIENT LIST TYPE master;CLIENT LIST ID x;CLIENT LIST x;CLIENT TRACKING x;CLIENT TRACKING OFF;CLIENT NO-EVICT on
CONFIG GET;CONFIG GET databases;CONFIG GET DATAB* datab*;CONFIG GET save;CONFIG GET nothing;CONFIG what;INFO nothing;INFO cluster
COMMAND INFO nothing;COMMAND DOCS nothing;COMMAND GETKEYS MSET a 1 b 2;COMMAND GETKEYS EVAL x 2 a b c;COMMAND GETKEYS EVAL x 0
COMMAND GETKEYS nothing a;COMMAND GETKEYS PING a;COMMAND GETKEYS GET a b;COMMAND LIST FILTERBY PATTERN decrb*;COMMAND LIST x
WAIT x 0;WAIT 0 x;WAIT 0 -1
EXEC;DISCARD;MULTI;MULTI;WATCH a;EXEC;MULTI;GET;PING;EXEC;MULTI;EXEC x;EXEC;MULTI;CLIENT GETNAME;INCR a;UNWATCH;CONFIG GET databases;EXEC
UNSUBSCRIBE;PUNSUBSCRIBE x;SUBSCRIBE a;SUBSCRIBE a;PSUBSCRIBE b*;PING;PING x;GET a;UNSUBSCRIBE;PUNSUBSCRIBE;PING
SUBSCRIBE a;RESET;GET a;AUTH secret;MULTI;INCR a;RESET;AUTH default secret;GET a`

func TestLocalCommandsAnswerAsRedisDoes(t *testing.T) {
	redisAddr, n := redistest.Start(t, "--requirepass", "secret", "--save", ""), start(t, Config{Password: "secret"})
	for _, greeting := range []string{"PING", "HELLO 3 AUTH default secret"} {
		redis, tally := dial(t, redisAddr), n.dial()
		redis.ask(greeting)
		tally.ask(greeting)
		for _, command := range strings.FieldsFunc(sharedWithRedis, func(r rune) bool { return r == ';' || r == '\n' }) {
			if command == "HELLO" && greeting != "PING" {
				continue // it would give the version
			}
			got, want := tally.ask(command).String(), redis.ask(command).String()
			if strings.HasPrefix(want, "-NOAUTH HELLO") { // its wording has changed since
				got, want = got[:len("-NOAUTH HELLO")], "-NOAUTH HELLO"
			}
			if got != want {
				t.Errorf("%s, after %s:\n got %s\nwant %s", command, greeting, got, want)
			}
		}
	}
}

func TestOnlyTheAdminMayFlush(t *testing.T) {
	const denied = "-NOPERM User default has no permissions to run the 'flushall' command"
	c := start(t, Config{Password: "user", AdminPassword: "root"}).dial()
	c.check("SENTINEL MASTERS;AUTH root;AUTH admin user;AUTH user;INCR n", "-NOAUTH ...", "-WRONGPASS ...", "-WRONGPASS ...", "+OK", ":1")
	c.check("FLUSHALL;MULTI;INCR n;FLUSHALL;EXEC", denied, "+OK", "+QUEUED", denied, "-EXECABORT ...")
	// A later AUTH lends nothing to the commands ahead of it.
	c.check(`EVAL "redis.call('flushall')" 0;AUTH admin root;GET n;FLUSHALL`, "-...", "+OK", `"1"`, "+OK")
	c.check("RESET;GET n;HELLO 3 AUTH default user;FLUSHALL", "+RESET", "-NOAUTH ...", "%[...", denied)

	start(t, Config{AdminPassword: "root"}).dial().check("FLUSHALL;AUTH x;AUTH default x", denied, "-ERR AUTH <password> ...", "+OK")
	start(t, Config{Password: "user"}).dial().check(`AUTH admin "";AUTH user;FLUSHALL`, "-WRONGPASS ...", "+OK", "+OK")
}

func TestLocalCommandsNeedNoQuorum(t *testing.T) {
	n := start(t, Config{})
	c := n.dial()
	c.check("HELLO 3;ROLE;WAIT 5 0;WAITAOF 1 5 0;WAITAOF 2 0 0;TIME;CONFIG SET a b;CLIENT HELP",
		`%["server", "redis", "version", "8.8.0", "proto", :3, "id", :1, "mode", "standalone", "role", "master", "modules", []]`,
		`["master", :42, []]`, ":1", "[:1, :1]", "-ERR value is out of range...", `["...`, "-ERR CONFIG SET ...", "[+CLIENT ...")
	c.check("CLIENT TRACKING ON OPTIN;CLIENT TRACKING ON;CLIENT TRACKING ON OPTIN BCAST;CLIENT CACHING YES",
		"+OK", "-ERR client-side ...", "-ERR client-side ...", "-ERR client-side ...")
	c.check("COMMAND INFO incr;COMMAND DOCS script|load",
		`[["incr", :2, ~[+write, +denyoom, +fast], :1, :1, :1, ~[+@write, +@string, +@fast], ~[], ~[%["flags", ~[+RW, +access, +update], `+
			`"begin_search", %["type", "index", "spec", %["index", :1]], `+
			`"find_keys", %["type", "range", "spec", %["lastkey", :0, "keystep", :1, "limit", :0]]]], []]]`,
		`%["script|load", %["summary", ...`)
	count := int(c.ask("COMMAND COUNT").Int)
	if described, documented := len(c.ask("COMMAND").Items), len(c.ask("COMMAND DOCS").Items)/2; described != count || documented != count {
		t.Errorf("of %d commands, %d are described and %d documented", count, described, documented)
	}
	if got := n.takeRequests(); got != 0 {
		t.Errorf("%d requests reached the backend", got)
	}
}

func TestClientListShowsOtherConnections(t *testing.T) {
	n := start(t, Config{})
	n.dial().check("CLIENT SETNAME app;CLIENT SETINFO lib-name go;SELECT 3;INCR n", "+OK", "+OK", "+OK", ":1")
	n.dial().check("MULTI;INCR n;INFO", "+OK", "+QUEUED", "+QUEUED")
	want := `^id=1 addr=\S+ laddr=\S+ name=app age=\d+ idle=\d+ flags=N db=3 sub=0 psub=0 ssub=0 multi=-1 qbuf=0 qbuf-free=4096 ` +
		`argv-mem=0 multi-mem=0 obl=0 oll=0 omem=0 tot-mem=4096 cmd=incr user=default resp=2 lib-name=go lib-ver=\n` +
		`id=2 .* flags=x .* multi=2 .*\n` +
		`id=3 .* cmd=client\|list .*\n$`
	if got := n.dial().ask("CLIENT LIST").Text; !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("got %q", got)
	}
}

func TestInfoTellsTheStateAndNoSecret(t *testing.T) {
	n := start(t, Config{Password: "hush1", AdminPassword: "hush2", Version: "1.2.3"})
	n.with(func() { n.status.Name = "a\r\nrole:slave" })
	c := n.dial()
	c.check("AUTH hush1;ONCE id INCR n;ONCE id INCR n;ONCE id DECR n;INFO", "+OK", ":1", ":1", "-CONFLICT ...")
	info := c.read().Text
	for _, want := range []string{
		"redis_version:8.8.0\r\ntally_version:1.2.3", "loading:0", "role:master", "db0:keys=1,expires=0,avg_ttl=0",
		"once_ids:1\r\nonce_repeats:1\r\nonce_conflicts:1", "errorstat_CONFLICT:count=1",
		"# Raft\r\nraft_name:a role:slave\r\nraft_role:follower\r\nraft_leader:b\r\nraft_voters:3\r\nraft_term:7\r\nraft_applied_index:42",
	} {
		if !strings.Contains(info, "\n"+want+"\r\n") {
			t.Errorf("INFO lacks %q:\n%s", want, info)
		}
	}
	if all := info + c.ask("CONFIG GET *").String() + c.ask("CLIENT LIST").Text; strings.Contains(all, "hush") {
		t.Errorf("a secret shows in %s", all)
	}
}
