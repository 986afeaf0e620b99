package operator

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/internal/client"
	"tally/internal/transcript"
	"tally/test/internal/rig"
)

const tenantsAdminPassword = "the-admins"

var asAdmin = []string{"--admin-password", tenantsAdminPassword}

func startGuarded(t *testing.T, size int) *rig.Cluster {
	c := rig.New(t, size, "--password", "the-clients", "--admin-password", tenantsAdminPassword, "--log-level", "debug")
	for _, node := range c.Nodes {
		node.Client.User, node.Client.Password = "admin", tenantsAdminPassword
	}
	c.Start()
	return c
}

// A tenant is a user that `tally user add` has made, at one node.
type tenant struct {
	t              *testing.T
	node           *rig.Node
	name, password string
	conn           *client.Conn
	seen           strings.Builder // all that it has been shown
}

func addTenant(t *testing.T, node *rig.Node, name string, flags ...string) *tenant {
	t.Helper()
	added := decode[map[string]string](t, node.MustCLI(slices.Concat([]string{"user", "add", name, "--json"}, flags, asAdmin)...))
	u := &tenant{t: t, node: node, name: name, password: added["password"]}
	u.signIn()
	return u
}

func (u *tenant) signIn() {
	u.t.Helper()
	u.conn = u.node.Dial()
	u.want("AUTH "+u.name+" "+u.password, "+OK")
}

// want sends a command, whose reply must start with a text.
func (u *tenant) want(line, start string) {
	u.t.Helper()
	args, _ := transcript.Split(line)
	value, err := u.conn.Do(args...)
	if u.seen.WriteString(value.String() + "\n"); !strings.HasPrefix(value.String(), start) {
		u.t.Errorf("%s: %s gave %.300v (%v), want %s", u.name, line, value, err, start)
	}
}

func (u *tenant) cli(line string) rig.Result {
	result := u.node.CLI(append(strings.Fields(line), "--user", u.name, "--password", u.password)...)
	u.seen.WriteString(result.Stdout + result.Stderr)
	return result
}

func TestTwoTenantsReachNothingOfEachOther(t *testing.T) {
	// No command of the first tenant has this word.
	const secret = "hush"
	c := startGuarded(t, 3)
	admin := c.Leader().Dial()
	script(t, admin, "JOURNAL CREATE acme-log acme:", "JOURNAL CREATE globex-log globex:", "SET unjournaled-"+secret+" 1")
	acme, globex := addTenant(t, c.Follower(), "acme", "--prefix", "acme:"), addTenant(t, c.Follower(), "globex", "--prefix", "globex:")
	for _, line := range []string{
		"SET globex:k " + secret, "HSET globex:" + secret + " f 1", "ONCE globex:id AS event GETSET globex:k " + secret,
		"ZADD globex:z 1 " + secret, "SEALPREFIX globex:" + secret, "CLIENT SETNAME " + secret,
	} {
		globex.want(line, "")
	}
	before := expect(t, globex.cli("export"), 0, "globex:k,,"+secret).Stdout
	acme.want("ONCE acme:id INCRBY acme:k 5", ":5")
	acme.want("SEALPREFIX acme:closed:", ":1")
	at := fmt.Sprint(time.Now().UnixMilli())

	for _, line := range []string{
		"GET globex:k", "EXISTS globex:k", "TTL globex:k", "MGET acme:k globex:k", "DEL globex:k", "WATCH globex:k", "SEAL globex:k", "SEALED globex:k",
		"RENAME globex:k acme:x", "RENAME acme:k globex:k", "COPY globex:k acme:x", "COPY globex:k acme:x DB 1", "ZUNIONSTORE acme:x 1 globex:z",
		"SEALPREFIX globex:", "SEALPREFIX a", "UNSEALPREFIX acme:closed:", "AMEND why SET acme:closed:k 1", "ATOMIC 2 INCR acme:k 2 GET globex:k",
		"RECEIPT globex:id", "ONCE globex:id AS event INCR acme:k", "ONCE globex:next INCR acme:k", "ONCE acme:next GETSET globex:k 1",
		"HISTORY globex:k", "HISTORY unjournaled", "XRANGE globex-log - +", "XREVRANGE globex-log + -", "XLEN globex-log", "XLEN no-such-log",
		"XREAD STREAMS globex-log 0", "XREAD BLOCK 0 STREAMS acme-log globex-log $ $", "JOURNAL CREATE mine g", "JOURNAL DROP globex-log",
		"SCAN 0", "KEYS *", "RANDOMKEY", "DBSIZE", "INFO", "CLIENT LIST", "CONFIG GET *", "FLUSHDB", "FLUSHALL", "SCRIPT FLUSH",
		"ACL LIST", "ACL USERS", "ACL LOG", "ACL GETUSER globex", "ACL DRYRUN globex PING", "ACL SETUSER acme allkeys",
		"TALLY BACKUP", "TALLY AUDIT", "TALLY VERIFY", "TALLY MEMBER REMOVE n1", "TALLY LEADER TRANSFER", `EVAL "return 1" 1 globex:k`,
	} {
		acme.want(line, "-NOPERM ")
	}
	for _, call := range []string{"'GET','globex:k'", "'RECEIPT','globex:id'", "'KEYS','*'", "'ATOMIC',2,'GET','globex:k'", "'FLUSHALL'"} {
		acme.want(`EVAL "return redis.call(`+call+`)" 0`, "-ERR ACL failure in script")
	}
	for _, step := range [][2]string{
		{"MULTI", "+OK"}, {"GET globex:k", "-NOPERM"}, {"EXEC", "-EXECABORT"}, {"SELECT 1", "+OK"}, {"SET globex:k 1", "-NOPERM"}, {"SELECT 0", "+OK"},
		{"SEALEDPREFIXES", `["acme:closed:"]`}, {"JOURNAL LIST", `[["name", "acme-log"`}, {"XLEN acme-log", ":2"}, {"HISTORY acme:k", "[["},
		{"RECEIPT acme:id", `["time"`}, {"CLIENT INFO", `"id=`}, {"TALLY STATUS", `"{`}, {"AUTH globex " + acme.password, "-WRONGPASS"},
		{"RESET", "+RESET"}, {"GET globex:k", "-NOAUTH"},
	} {
		acme.want(step[0], step[1])
	}

	script(t, admin, "JOURNAL CREATE globex-late globex-2:") // which doesn't reach back to then
	const own = "database,key,field,value,deadline_ms,sealed\n0,acme:k,,5,,false\n"
	equal(t, "the export", expect(t, acme.cli("export"), 0).Stdout, own)
	equal(t, "the export of the past", expect(t, acme.cli("export --at "+at), 0).Stdout, own)
	expect(t, acme.cli("export --match globex:* --require-sealed"), 0)
	expect(t, acme.cli("history acme:k"), 0, "acme:id")
	expect(t, acme.cli("journal tail acme-log"), 0, "acme:k")
	for _, line := range []string{"journal list", "status", "member list"} {
		expect(t, acme.cli(line), 0)
	}
	for _, line := range []string{
		"history globex:k", "journal tail globex-log", "journal drop globex-log", "backup " + filepath.Join(t.TempDir(), "backup"),
		"verify", "audit", "user list", "user rotate globex", "user add mine --prefix g", "member demote n1",
	} {
		expect(t, acme.cli(line), 5, "o permissions")
	}
	source := rig.StartNode(t)
	source.Do("SET", "globex:imported", "1")
	if result := acme.cli("import redis://" + source.Addr()); result.Code == 0 {
		t.Errorf("the import gave %v", result)
	}
	for _, path := range []string{"/", "/metrics", "/status.json"} {
		_, body, _ := acme.node.Get(path)
		acme.seen.WriteString(body)
	}
	for line := range strings.Lines(acme.seen.String()) {
		if strings.Contains(line, "globex") || strings.Contains(line, secret) {
			t.Errorf("acme was shown %.300q", line)
		}
	}
	equal(t, "the other's keys", expect(t, globex.cli("export"), 0).Stdout, before)
	globex.want("ONCE globex:next INCR globex:n", ":1")
}

func TestABlockedReaderIsJudgedAgain(t *testing.T) {
	c := startGuarded(t, 3)
	admin := c.Leader().Dial()
	script(t, admin, "JOURNAL CREATE log a:")
	for name, revocation := range map[string]string{"keys": "ACL SETUSER keys resetkeys", "command": "ACL SETUSER command -xread", "user": "ACL DELUSER user"} {
		reader := addTenant(t, c.Follower(), name, "--prefix", "a:", "--read-only")
		reader.want("INCR a:n", "-NOPERM")
		reader.conn.Send("XREAD", "BLOCK", "0", "STREAMS", "log", "$")
		_ = reader.conn.Flush()
		watcher := reader.node.Dial()
		rig.Eventually(t, "the reader to block", func() error {
			return unless(strings.Contains(script(t, watcher, "CLIENT LIST"), "cmd=xread user="+name), "it has not")
		})
		script(t, admin, revocation, "INCR a:n")
		if value, err := reader.conn.Receive(); err == nil || value.Text != "" && !strings.HasPrefix(value.Text, "NOPERM") {
			t.Errorf("after %s the reader got %v, %v", revocation, value, err)
		}
	}
}

func TestToolsWorkForAUserWithTheRightsThatTheManualNames(t *testing.T) {
	node, source := startGuarded(t, 1).Nodes[0], rig.StartNode(t)
	script(t, source.Dial(), "SET app:n 5", "HSET app:h f 1", "SADD app:s m")
	for i := range 5 { // too large for one transaction
		source.Do("HSET", "app:large", fmt.Sprint(i), strings.Repeat("v", 1<<20))
	}
	app := addTenant(t, node, "app", "--prefix", "app:", "--prefix", "bench:")
	script(t, node.Dial(), "ACL SETUSER app -tally|status")
	expect(t, app.cli("import redis://"+source.Addr()), 0)
	equal(t, "what was imported", script(t, node.Dial(), "GET app:n", "HLEN app:h", "SCARD app:s", "HLEN app:large", "DBSIZE"), `"5" :1 :1 :5 :4`)
	expect(t, app.cli("bench --workload once --duration 200ms --keys 10 --clients 1"), 0)

	script(t, node.Dial(), "ACL SETUSER app -@all +@read")
	expect(t, app.cli("export"), 0, "app:h")
	expect(t, app.cli("status"), 5, "tally|status")
	script(t, node.Dial(), "ACL SETUSER app -@all +@admin")
	for _, line := range []string{"audit", "verify", "user list"} {
		expect(t, app.cli(line), 0)
	}
}
