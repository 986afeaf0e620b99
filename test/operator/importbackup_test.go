package operator

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func backUp(t *testing.T, n *rig.Node) string {
	path := filepath.Join(t.TempDir(), "backup")
	n.MustCLI("backup", path)
	return path
}

func TestImportBringsEveryTypeBackFromABackup(t *testing.T) {
	t.Parallel()
	from, to := rig.StartNode(t), rig.StartNode(t)
	source, target := from.Dial(), to.Dial()
	var questions []string
	for _, family := range []string{"a:open:", "a:timed:", "a:sealed:", "a:2026:", "b:"} {
		for _, line := range []string{"SET ?text \xff\x00", "HSET ?hash f 1 g 2", "RPUSH ?list a 1 a", "SADD ?set 1 x", "ZADD ?zset -inf low 0.1 tenth", "PFADD ?hll a b"} {
			line = strings.ReplaceAll(line, "?", family)
			key := strings.Fields(line)[1]
			script(t, source, line)
			switch family {
			case "a:timed:":
				script(t, source, "PEXPIREAT "+key+" "+farMs)
			case "a:sealed:":
				script(t, source, "SEAL "+key)
			}
			if family != "b:" {
				questions = append(questions, "PEXPIRETIME "+key, "SEALED "+key)
			}
		}
		for _, line := range []string{"GET ?text", "HMGET ?hash f g", "HPEXPIRETIME ?hash FIELDS 2 f g", "LRANGE ?list 0 -1", "SMISMEMBER ?set 1 x y", "ZRANGE ?zset 0 -1 WITHSCORES", "PFCOUNT ?hll"} {
			if family != "b:" {
				questions = append(questions, strings.ReplaceAll(line, "?", family))
			}
		}
	}
	// The sealed set is more than a script can hold as a reply.
	for piece := range 4 {
		pipe(t, source, []string{"EVAL", "for i = 1, 9 do redis.call('SADD', 'a:large', ARGV[1] .. i .. ('x'):rep(2^20)) end", "0", strconv.Itoa(piece)})
	}
	_, _ = source.Do("SEAL", "a:large")
	script(t, source, "HPEXPIREAT a:timed:hash 7258118409999 FIELDS 1 f", "HPEXPIREAT a:open:hash "+farMs+" FIELDS 1 g", "SEAL a:missing",
		"SET a:lapsing 1", "SEAL a:lapsing EX 100000", "SEALPREFIX a:2026:", "SEALPREFIX b:", "ONCE event INCR b", "JOURNAL CREATE j a:open:",
		"SELECT 3", "SET a:other 3", "SELECT 0")
	questions = append(questions, "SEALED a:missing", "EXISTS a:missing", "SEALED a:2026:new", "SCARD a:large", "SEALED a:large", "SEALED a:lapsing", "SELECT 3", "GET a:other", "SELECT 0")
	backup := backUp(t, from)

	const summary = "[hash:{4 0 0} list:{4 0 0} none:{1 0 0} set:{5 0 0} string:{10 0 0} zset:{4 0 0}] []"
	equal(t, "a dry run", counts(t, to.CLI("import", backup, "--match", "a:*", "--dry-run", "--json")), summary)
	equal(t, "after it", script(t, target, "DBSIZE", "SEALEDPREFIXES"), ":0 []")
	equal(t, "counts", counts(t, to.CLI("import", backup, "--match", "a:*", "--json")), summary)
	for _, question := range questions {
		equal(t, question, script(t, target, question), script(t, source, question))
	}
	if late := to.Do("PEXPIRETIME", "a:lapsing").Int - from.Do("PEXPIRETIME", "a:lapsing").Int; late < 0 || late >= 1000 {
		t.Errorf("a seal's deadline is %d ms later", late)
	}
	equal(t, "what else is there", script(t, target, "DBSIZE", "SEALEDPREFIXES", "RECEIPT event", "JOURNAL LIST"), `:26 ["a:2026:"] nil []`)
	expect(t, to.CLI("import", backup, "--match", "a:*"), 0, "total   0", "ONCE IDs and journals are left as they are")
}

func TestImportFromABackupHarmsNothingThatIsThere(t *testing.T) {
	t.Parallel()
	n := rig.StartNode(t)
	conn := n.Dial()
	script(t, conn, "MSET closed 1 open 1 p:acme 1 p:other 1", "SEAL closed", "SEALPREFIX p:", "SELECT 1", "SET open 1", "SELECT 0")
	var backup string
	for lifeMs := 500; n.Do("EXISTS", "brief").Int == 0; lifeMs *= 2 { // until the backup has caught it alive
		n.Do("SET", "brief", "1", "PX", strconv.Itoa(lifeMs))
		backup = backUp(t, n)
	}
	rig.Eventually(t, "a key to expire", func() error { _, err := n.Try("EVAL", "assert(not redis.call('GET', 'brief'))", "0"); return err })
	script(t, conn, "FLUSHALL", "MSET closed 2 open 2 brief 2")

	content := readFile(t, backup)
	cut := filepath.Join(t.TempDir(), "cut")
	if err := os.WriteFile(cut, content[:len(content)-1], 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, n.CLI("import", cut, "--replace"), 1, "damaged")
	expect(t, n.CLI("import", backup, "--db", "16"), 2, "--db")
	if result := expect(t, n.CLI("import", "user:hush@127.0.0.1"), 2, "no file"); strings.Contains(result.Stderr, "hush") {
		t.Error(result)
	}

	// A prefix that is wider than the pattern is not sealed: the keys that were asked for get seals of their own.
	expect(t, n.CLI("import", backup, "--match", "p:a*"), 0)
	equal(t, "part of a prefix", script(t, conn, "GET p:acme", "SEALED p:acme", "EXISTS p:other", "SEALED p:other"), `"1" :1 :0 :0`)
	expect(t, n.CLI("import", backup, "--db", "0"), 0, "Kept 3", "Sealed 1 prefix")
	equal(t, "kept", script(t, conn, "MGET closed open brief", "SEALED closed"), `["2", "2", "2"] :0`)
	expect(t, n.CLI("import", backup, "--db", "0", "--replace"), 0, "Skipped 1: expired", "Skipped 2: sealed")
	equal(t, "replaced", script(t, conn, "MGET closed open brief", "SEALED closed", "DBSIZE", "SELECT 1", "DBSIZE"), `["1", "1", "2"] :1 :5 +OK :0`)
}

func TestImportSkipsWhatAJournalRefusesAndLeavesItsPrefixOpen(t *testing.T) {
	t.Parallel()
	from := rig.StartNode(t)
	source := from.Dial()
	script(t, source, "MSET p:good 1 q:good 1", "RPUSH p:list a", "RPUSH p:sealed a", "SEAL p:sealed", "SETRANGE p:long 70000 x", "SEALPREFIX q:")
	pipe(t, source, []string{"EVAL", "for i = 1, 5 do redis.call('RPUSH', 'p:staged', ('x'):rep(2^20)) end", "0"})
	script(t, source, "SEALPREFIX p:")
	backup := backUp(t, from)

	for _, covered := range []string{"p:", ""} { // the second covers the staging keys too
		to := rig.StartNode(t)
		target := to.Dial()
		to.Do("JOURNAL", "CREATE", "j", covered)
		expect(t, to.CLI("import", backup), 7, "Skipped 4: past the limits of the journal", `key "p:staged"`, `prefix "p:" in database 0 was not sealed`)
		equal(t, "the first try", script(t, target, "DBSIZE", "SEALEDPREFIXES", "JOURNAL DROP j"), `:2 ["q:"] +OK`)
		expect(t, to.CLI("import", backup), 0, "Sealed 2 prefixes")
		equal(t, "the second", script(t, target, "DBSIZE", "SEALED p:new"), ":6 :1")
	}
}

func TestInspectCountsJournalsAndUsers(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "n1", "--password", "the-clients", "--admin-password", tenantsAdminPassword)
	n.Client.User, n.Client.Password = "admin", tenantsAdminPassword
	n.Start()
	n.WaitReady()
	script(t, n.Dial(), "JOURNAL CREATE j p:", "INCR p:a", "INCR p:a", "INCR p:a", "ACL SETUSER acme", "ACL SETUSER globex")
	backup := filepath.Join(t.TempDir(), "backup")
	n.MustCLI("backup", backup, "--admin-password", tenantsAdminPassword)
	expect(t, rig.CLI(t, "inspect", backup), 0, "1 (3 records)", "Users")
	expect(t, rig.CLI(t, "inspect", backup, "--json"), 0, `"journals": 1,`, `"journal_records": 3,`, `"users": 2,`)
}
