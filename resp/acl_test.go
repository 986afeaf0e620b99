package resp

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/fsm"
	"tally/internal/transcript"
)

func startUpgraded(t *testing.T, config Config, adjust ...func(*Server)) *node {
	t.Helper()
	n := start(t, config, adjust...)
	n.with(func() {
		_, err := n.apply(fsm.RaiseLevel(fsm.Level))
		must(t, err)
	})
	return n
}

func TestACLTranscripts(t *testing.T) {
	transcript.RunFiles(t, "testdata/*.cases", func(t *testing.T) transcript.Session {
		return transcript.Connect(t, startUpgraded(t, Config{}).addr)
	})
}

const notAllowed = "-NOPERM User app has no permissions to run the ..."

// signedIn makes the user "app", and gives an admin's connection and one of the user's.
func (n *node) signedIn(rules string) (admin, app *caller) {
	admin, app = n.dial(), n.dial()
	admin.check("ACL SETUSER app on >secret "+rules, "+OK")
	app.check("AUTH app secret", "+OK")
	return admin, app
}

// recorder keeps all that is sent to a backend.
type recorder struct {
	Backend
	sent chan []byte
}

func (r recorder) Execute(request *fsm.Request, deadline time.Time) (fsm.Response, error) {
	r.sent <- fsm.Batch{Requests: []*fsm.Request{request}, Level: fsm.Level}.Encode()
	return r.Backend.Execute(request, deadline)
}

func TestNoPasswordJoinsABatch(t *testing.T) {
	sent := make(chan []byte, 100)
	c := startUpgraded(t, Config{}, func(s *Server) { s.config.Backend = recorder{s.config.Backend, sent} }).dial()
	c.check("ACL SETUSER app on >hush1 >hush2 <hush2 +@all;ACL SETUSER app <hush3", "+OK", "-ERR Error in ACL SETUSER modifier '<hush3': ...")
	c.check("MULTI;ACL SETUSER app >hush4;ACL DRYRUN app AUTH hush5;EXEC", "+OK", "+QUEUED", "+QUEUED", "[+OK, +OK]")
	c.check("MULTI;ACL SETUSER app hush6;ONCE e ACL SETUSER app >hush7;EXEC", "+OK", "-ERR ...", "-ERR ...", "-EXECABORT ...")
	for _, line := range []string{
		"ACL SETUSER app hush", "ACL SETUSER >hush", "ACL SETUSER app (>hush)", "ACL SETUSER app #hush", "ACL SETUSR app >hush",
		"ONCE e EX 5 acl setuser app >hush", "ONCE ACL SETUSER app >hush", "ONCE e ONCE f ACL SETUSER app >hush", "ONCE e AUTH hush",
		"AMEND why ACL SETUSER app >hush", "ONCE e AMEND why ATOMIC 4 ACL SETUSER app >hush",
		"ATOMIC 2 INCR n 4 ACL SETUSER app >hush", "ATOMIC 9 ACL SETUSER app >hush", "ONCE e ATOMIC 5 HELLO 3 AUTH app hush",
	} {
		c.check(line, "-ERR ...")
	}
	c.check("ONCE e MSET acl setuser auth 1;AUTH app hush4", "+OK", "+OK")
	c.check("AUTH hush4 app;HELLO 2 AUTH hush4 app;ACL GETUSER hush4", "-WRONGPASS ...", "-WRONGPASS ...", "nil")
	if len(sent) < 5 {
		t.Fatalf("only %d requests were recorded", len(sent))
	}
	for len(sent) > 0 {
		if batch := <-sent; bytes.Contains(batch, []byte("hush")) {
			t.Errorf("sent %q", batch)
		}
	}
}

func TestAChangeHoldsForOpenConnectionsFromItsReply(t *testing.T) {
	admin, app := startUpgraded(t, Config{}).signedIn("~a:* +@all")
	app.check("MULTI;CLIENT ID;INCR a:n", "+OK", "+QUEUED", "+QUEUED")
	admin.check("ACL SETUSER app -client", "+OK")
	app.check("EXEC", "[-NOPERM User app has no permissions to run the 'client|id' command, :1]")
	admin.check("ACL SETUSER app -incr -ping", "+OK")
	app.check("INCR a:n;PING", notAllowed, notAllowed)
	admin.check("ACL SETUSER app +incr ~b:*", "+OK")
	app.check("INCR b:n;ECHO 1;ACL SETUSER app -echo;ECHO 2", ":1", `"1"`, "+OK", notAllowed)
}

func TestADeletedUsersConnectionsEnd(t *testing.T) {
	n := startUpgraded(t, Config{})
	admin, idle := n.signedIn("~* +@all")
	admin.check("ACL DELUSER app;ACL SETUSER app on >secret ~* +@all", ":1", "+OK")
	idle.expectEnd()

	// Here the node's replica never shows the deletion.
	admin, busy := startUpgraded(t, Config{}, lags).signedIn("~* +@all")
	admin.check("ACL DELUSER app;ACL SETUSER app on >secret ~* +@all", ":1", "+OK")
	busy.check("INCR n", notAllowed)
	busy.expectEnd()
}

func TestWithoutAQuorumAnACLUserIsToldToTryAgain(t *testing.T) {
	n := startUpgraded(t, Config{RequestTimeout: 20 * time.Millisecond})
	admin, app := n.signedIn("~a:* +@all")
	for _, line := range []string{"AUTH app secret", "HELLO 2 AUTH nobody secret", "GET b:n", "PING"} {
		n.inject(noQuorum)
		app.check(line, "-TRYAGAIN ...")
	}
	n.inject(noQuorum)
	admin.check("AUTH default x;PING;ACL WHOAMI", "+OK", "+PONG", `"default"`)
}

func TestNothingRunsBehindASetUpThatLackedAQuorum(t *testing.T) {
	for _, setUp := range []string{"MULTI", "SELECT 1", "DISCARD", "UNWATCH"} {
		n := startUpgraded(t, Config{RequestTimeout: 20 * time.Millisecond})
		admin, app := n.signedIn("~a:* +@all")
		n.inject(noQuorum)
		app.check(setUp+";INCR a:n", "-UNKNOWN no quorum on this node; the command was not run...")
		app.expectEnd()
		admin.check("EXISTS a:n", ":0")
	}
}

func TestDataMayLookLikeACommandWithASecret(t *testing.T) {
	// No command has made this front end learn the level yet.
	c := startUpgraded(t, Config{}).dial()
	c.check("ONCE a SADD words hello;ONCE b AS text INCR auth;ONCE c ATOMIC 2 INCR acl", ":1", ":1", "[:1]")

	atLevel1 := start(t, Config{}).dial()
	atLevel1.check("ONCE a INCR auth;ONCE b ACL WHOAMI;ONCE c AUTH x", ":1", "-ERR unknown command 'ACL'...", "-ERR ONCE takes a write...")
}

func TestOnlyACLUsersCostFurtherRequests(t *testing.T) {
	n := startUpgraded(t, Config{})
	admin, app := n.signedIn("~* +@all")
	count := func(c *caller, commands string, wants ...string) int {
		n.takeRequests()
		c.check(commands, wants...)
		return n.takeRequests()
	}
	const transaction = "PING;MULTI;INCR n;EXEC;PING"
	replies := []string{"+PONG", "+OK", "+QUEUED", "[...", "+PONG"}
	if got := []int{count(admin, transaction, replies...), count(app, transaction, replies...), count(app, "INCR n;GET n", ":3", `"3"`)}; !slices.Equal(got, []int{1, 2, 1}) {
		t.Fatalf("made %v requests", got)
	}
}

func TestUsersAreTheAdminsToManage(t *testing.T) {
	c := startUpgraded(t, Config{Password: "one", AdminPassword: "two"}).dial()
	c.check("AUTH one;ACL WHOAMI;ACL CAT geo", "+OK", `"default"`, "[]")
	for _, line := range []string{"SETUSER x", "DELUSER x", "GETUSER default", "LIST", "USERS", "LOG", "DRYRUN default PING"} {
		c.check("ACL "+line, "-NOPERM User default ...")
	}
	c.check("AUTH admin two;ACL DRYRUN admin FLUSHALL;ACL DRYRUN default CLIENT LIST;ACL DRYRUN default FLUSHALL;ACL USERS",
		"+OK", "+OK", "+OK", `"User default has no permissions to run the 'flushall' command"`, `["admin", "default"]`)
	if got := c.ask("ACL LIST").String(); strings.Contains(got, "#") {
		t.Errorf("a flag's password shows in %s", got)
	}
	if a, b := c.ask("ACL GENPASS").Text, c.ask("ACL GENPASS 5").Text; !regexp.MustCompile("^[0-9a-f]{64} [0-9a-f]{2}$").MatchString(a+" "+b) || a == c.ask("ACL GENPASS").Text {
		t.Errorf("generated %q and %q", a, b)
	}
}

func TestACLLogGroupsWhatWasRefused(t *testing.T) {
	admin, app := startUpgraded(t, Config{}).signedIn("~a:* +@all -del")
	app.send(`AUTH app wrong;GET b:n;MULTI;DEL a:n;DISCARD;GET b:n;EVAL "redis.call('DEL','a:n')" 0`)
	app.expect("-WRONGPASS ...", "-NOPERM ...", "+OK", "-NOPERM ...", "+OK", "-NOPERM ...", "-ERR ACL failure ...")
	var got []string
	for _, entry := range admin.ask("ACL LOG").Items {
		got = append(got, entry.Items[1].String()+" "+entry.Items[3].Text+" "+entry.Items[5].Text+" "+entry.Items[7].Text+" "+entry.Items[9].Text)
	}
	if want := []string{":1 command lua del app", ":2 key toplevel b:n app", ":1 command multi del app", ":1 auth toplevel AUTH app"}; !slices.Equal(got, want) {
		t.Errorf("the log is %q", got)
	}
	for i := range 2 * maxLoggedDenials {
		app.check("GET "+strings.Repeat("b", i+1), "-NOPERM ...")
	}
	if kept := len(admin.ask("ACL LOG 1000").Items); kept != maxLoggedDenials {
		t.Errorf("%d entries are kept", kept)
	}
	admin.check("ACL LOG RESET;ACL LOG", "+OK", "[]")
}

func TestEverySubcommandHasAPermission(t *testing.T) {
	permissions := fsm.RulesAt(fsm.Level).Permissions()
	for _, f := range []*family{aclCommands, clientCommands, catalogCommands, configCommands, sentinelCommands} {
		for _, sub := range f.members {
			if !slices.ContainsFunc(permissions, func(p fsm.Permission) bool { return p.Name == f.name+"|"+sub.name }) {
				t.Errorf("%s %s has none", f.name, sub.name)
			}
		}
	}
}

func TestALaggingNodeStillSaysWhoActed(t *testing.T) {
	for _, line := range []string{"ACL SETUSER app", "FLUSHALL", "SCRIPT FLUSH"} {
		n := startUpgraded(t, Config{AdminPassword: "two"}, lags)
		n.dial().check("AUTH admin two;"+line, "+OK", "+OK")
		snapshot := n.machine.Snapshot()
		var who []string
		must(t, snapshot.EachAudit(0, func(r fsm.AuditRecord) error {
			who = append(who, r.Actor.User+" "+r.Actor.Addr.Addr().String())
			return nil
		}))
		snapshot.Close()
		if !slices.Equal(who, []string{"admin 127.0.0.1"}) {
			t.Errorf("for %s, the trail names %q", line, who)
		}
	}
}
