package operator

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// counts sums up the JSON of an import: copied, kept and skipped by type, and then the reasons for skipping.
func counts(t *testing.T, result rig.Result) string {
	t.Helper()
	report := decode[struct {
		Types   map[string]struct{ Copied, Kept, Skipped int }
		Reasons map[string]int `json:"skip_reasons"`
	}](t, expect(t, result, 0).Stdout)
	return strings.ReplaceAll(fmt.Sprint(report.Types, report.Reasons), "map", "")
}

// TALLY_TEST_IMPORT_KEYS=1000000 with -v shows how long a million keys take.
func TestImportMatchesTheSource(t *testing.T) {
	keys := 20_000
	if text := os.Getenv("TALLY_TEST_IMPORT_KEYS"); text != "" {
		var err error
		if keys, err = strconv.Atoi(text); err != nil {
			t.Fatal(err)
		}
	}
	// The manual promises that these rights are enough. None of them can write.
	source := startRedis(t, client.Options{}, strings.Fields("--user reader on >pass ~* +@read +@connection +multi +exec +watch +unwatch +info")...)
	from := source.dial(t)
	fill(t, from, keys)
	script(t, from, "XADD events * a 1", "SELECT 15", "SET \xff\x00 \r\n", "SET  ", "SET late 1 PXAT 9223372036854775807",
		"HSET window \x00 \xfe", "PEXPIREAT window "+farMs)
	c := rig.Start(t, 3)
	url := "redis://reader:pass@" + source.addr

	start := time.Now()
	result := c.Follower().CLI("import", url, "--json")
	t.Logf("%d keys took %s", keys, time.Since(start).Round(100*time.Millisecond))
	const summary = "[hash:{%d %d 0} stream:{0 0 1} string:{%d %d 0}] [unsupported:1]"
	hashes, texts := keys/10+1, keys-keys/10+3
	equal(t, "counts", counts(t, result), fmt.Sprintf(summary, hashes, 0, texts, 0))
	equal(t, "counts of a second run", counts(t, c.Leader().CLI("import", url, "--json")), fmt.Sprintf(summary, 0, hashes, 0, texts))
	sameContent(t, dump(t, c.Leader().Dial()), dump(t, from))
}

func TestImportOptions(t *testing.T) {
	source := startRedis(t, client.Options{})
	script(t, source.dial(t), "MSET new 1 old 1 sealed 1 absent 1", "HSET hnew f 1", "HSET hold f 1", "HSET hsealed f 1", "HSET habsent f 1",
		"SELECT 1", "MSET a 1 b 1", "SELECT 2", "SET a 2")
	node := rig.StartNode(t)
	to := node.Dial()
	script(t, to, "SET old 9 EX 9999", "SET sealed 9", "HSET hold extra 9", "HSET hsealed f 9",
		"SEAL sealed", "SEAL absent", "SEAL hsealed", "SEAL habsent")
	// A dry run must change nothing, and foretell the real run.
	run := func(want string, flags ...string) {
		t.Helper()
		args := append([]string{"import", source.url() + "/0", "--json"}, flags...)
		before := dump(t, to)
		equal(t, "counts of the dry run", counts(t, node.CLI(append(args, "--dry-run")...)), want)
		sameContent(t, dump(t, to), before)
		equal(t, "counts", counts(t, node.CLI(args...)), want)
	}

	run("[hash:{1 2 1} string:{1 2 1}] [sealed:2]")
	equal(t, "kept", script(t, to, "MGET new old sealed absent", "HGETALL hold", "DBSIZE"), `["1", "9", "9", nil] ["extra", "9"] :6`)
	run("[hash:{2 0 2} string:{2 0 2}] [sealed:4]", "--replace")
	equal(t, "replaced", script(t, to, "MGET old sealed absent", "TTL old", "HGETALL hold", "HGETALL hsealed", "DBSIZE"),
		`["1", "9", nil] :-1 ["f", "1"] ["f", "9"] :6`)
	expect(t, node.CLI("import", source.url()+"/0", "--replace"), 0, "TYPE    COPIED  KEPT  SKIPPED", "sealed in Tally", `key "hsealed"`)

	equal(t, "other databases before", script(t, to, "SELECT 1", "DBSIZE"), "+OK :0")
	equal(t, "counts with a pattern", counts(t, node.CLI("import", source.url(), "--match", "[a]", "--json")), "[string:{2 0 0}] []")
	equal(t, "other databases", script(t, to, "MGET a b", "SELECT 2", "GET a"), `["1", nil] +OK "2"`)
}

// fillLargeHash writes a hash of 24 MB, which no one transaction can hold.
func fillLargeHash(t *testing.T, conn *client.Conn, key string) (fields int) {
	t.Helper()
	for range 24 {
		command := []string{"HSET", key}
		for range 1000 {
			command = append(command, strconv.Itoa(fields), strings.Repeat("v", 1000))
			fields++
		}
		pipe(t, conn, command)
	}
	return fields
}

func TestImportNeverLeavesHalfAHash(t *testing.T) {
	source := startRedis(t, client.Options{})
	from := source.dial(t)
	fields := fillLargeHash(t, from, "large")
	var steps [][]string
	for _, command := range lockstep() {
		steps = append(steps, []string{"HINCRBY", "large", command[1], "1"})
	}
	startChurn(t, source.dial(t), steps...)
	script(t, from, "PEXPIREAT large "+farMs)
	node := rig.StartNode(t)
	to := node.Dial()
	whole := fmt.Sprint(":", fields+len(steps))

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		script(t, to, "FLUSHALL")
		process := rig.Spawn(t, "import", rig.Command{Args: []string{rig.Binary(t), "import", source.url(), "--addr", node.Addr()}})
		for process.Running() && script(t, to, "DBSIZE") == ":0" {
			continue // the first chunk is the moment to strike, and polling with pauses would miss it
		}
		process.Signal(signal)
		process.Wait()
		if got := script(t, to, "HLEN large"); got != ":0" && got != whole {
			t.Errorf("after %v the hash has %s fields", signal, got)
		}
	}

	expect(t, node.CLI("import", source.url()), 0)
	equal(t, "after a second run", script(t, to, "HLEN large", "PEXPIRETIME large", "KEYS *"), whole+" :"+farMs+` ["large"]`)
	for _, step := range steps {
		equal(t, step[2], script(t, to, "HGET large "+step[2]), script(t, to, "HGET large step:0"))
	}

	script(t, from, "PERSIST large")
	script(t, to, "HSET large extra 1")
	expect(t, node.CLI("import", source.url(), "--replace"), 0)
	equal(t, "replaced", script(t, to, "HLEN large", "TTL large", "DBSIZE"), whole+" :-1 :1")
}

func TestImportIntoAFullCluster(t *testing.T) {
	source := startRedis(t, client.Options{})
	fillLargeHash(t, source.dial(t), "large")
	node := rig.StartNode(t, "--max-memory", "6MiB")
	expect(t, node.CLI("import", source.url()), 1, "OOM")
	equal(t, "keys", script(t, node.Dial(), "DBSIZE"), ":0")
}

func TestImportSkipsWhatIsTooLarge(t *testing.T) {
	source := startRedis(t, client.Options{})
	pipe(t, source.dial(t), []string{"SETRANGE", "huge\x1b[2J", "17000000", "x"}, []string{"SETRANGE", "fits", "16000000", "x"},
		[]string{"HSET", "hash", "small", "1", "huge", strings.Repeat("x", 17<<20)})
	node := rig.StartNode(t)
	expect(t, node.CLI("import", source.url()), 7, "Skipped 2: too large", `key "huge\x1b[2J"`, `key "hash"`)
	equal(t, "copied", script(t, node.Dial(), "KEYS *", "STRLEN fits"), `["fits"] :16000001`)
}

// Debian's Redis is older than deadlines for fields, so another Tally is the source.
func TestImportKeepsDeadlinesOfFields(t *testing.T) {
	source, node := rig.StartNode(t), rig.StartNode(t)
	from := source.Dial()
	fields := []string{"HSETEX", "large", "PXAT", farMs, "FIELDS", "25000"}
	for i := range 25_000 {
		fields = append(fields, strconv.Itoa(i), "1")
	}
	pipe(t, from, fields)
	script(t, from, "HSET small a 1 b 2", "HPEXPIREAT small "+farMs+" FIELDS 1 b", "HPERSIST large FIELDS 1 7")

	expect(t, node.CLI("import", "redis://"+source.Addr()), 0)
	if sortedLines(node.MustCLI("export")) != sortedLines(source.MustCLI("export")) {
		t.Error("the exports differ")
	}
	equal(t, "deadlines", script(t, node.Dial(), "HPEXPIRETIME small FIELDS 2 a b", "HPEXPIRETIME large FIELDS 2 7 8"),
		"[:-1, :"+farMs+"] [:-1, :"+farMs+"]")
}

func TestImportOverTLSKeepsThePassword(t *testing.T) {
	const password = "hush/hush"
	certFile, keyFile, config := certificate(t)
	source := startRedis(t, client.Options{Password: password, TLS: config},
		"--requirepass", password, "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	script(t, source.dial(t), "SET hits 7")
	node := rig.StartNode(t)
	passwordFile := writeFile(t, filepath.Join(t.TempDir(), "password"), []byte(password+"\n"))
	for _, c := range []struct {
		userinfo, flags string
		code            int
		text            string
	}{
		{":hush%2Fhush@", "", 1, "certificate"},
		{"", "--source-tls-ca " + certFile, 5, "--source-password"},
		{":hush@", "--source-tls-ca " + certFile, 5, "wrong password"},
		{":hush/hush@", "", 2, "percent-encode"},
		{":hush%2Fhush@", "--source-tls-ca " + certFile, 0, "total   1"},
		{"", "--source-password-file " + passwordFile + " --source-tls-ca " + certFile, 0, "Kept 1"},
	} {
		result := node.CLI(append([]string{"import", "rediss://" + c.userinfo + source.addr}, strings.Fields(c.flags)...)...)
		if expect(t, result, c.code, c.text); strings.Contains(result.Stdout+result.Stderr, "hush") {
			t.Errorf("the password shows in %v", result)
		}
	}
	equal(t, "hits", node.Counter("hits"), 7)
}

func TestImportRefusesWhatItCannotCopyWhole(t *testing.T) {
	node := rig.StartNode(t)
	clustered := startRedis(t, client.Options{}, "--cluster-enabled", "yes")
	expect(t, node.CLI("import", clustered.url()), 5, "cluster mode")
	expect(t, node.CLI("import", "redis://"+node.Addr(), "--replace"), 5, "target cluster")

	wide := startRedis(t, client.Options{}, "--databases", "32")
	script(t, wide.dial(t), "SET a 1", "SELECT 20", "SET b 1")
	expect(t, node.CLI("import", wide.url()), 5, "database 20")
	equal(t, "keys", script(t, node.Dial(), "DBSIZE"), ":0")
	expect(t, node.CLI("import", wide.url()+"/0"), 0, "total   1")

	expect(t, rig.CLI(t, "import", wide.url()+"/0", "--replace", "--addr", wide.addr), 4, "not a Tally node")
}
