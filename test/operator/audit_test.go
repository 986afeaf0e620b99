package operator

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/rig"
)

func TestAUsersLifeIsAudited(t *testing.T) {
	c := startGuarded(t, 3)
	node := c.Follower()
	cli := func(line string) rig.Result { return node.CLI(append(strings.Fields(line), asAdmin...)...) }
	app := addTenant(t, node, "app", "--prefix", "a[1]:", "--prefix", "b,c:")
	app.want("MSET a[1]:k 1 b,c:k 1", "+OK")
	app.want("GET a1:k", "-NOPERM")
	expect(t, cli("user add app --prefix x:"), 5, "exists")
	expect(t, cli("user add other --prefix x:*"), 2, "final *")
	expect(t, cli("user rotate nobody"), 5, "no user")
	expect(t, cli("user rotate app --finish"), 5, "no old password")
	expect(t, node.CLI("user", "list", "--password", "the-clients"), 5, "--admin-password")
	expect(t, node.CLI("audit", "--password", "the-clients"), 5, "--admin-password")
	expect(t, node.CLI("status", "--user", "app"), 2, "--password")

	old, rotated := app.password, decode[map[string]string](t, expect(t, cli("user rotate app --json"), 0).Stdout)["password"]
	app.want("AUTH app "+old, "+OK")
	app.want("AUTH app "+rotated, "+OK")
	expect(t, cli("user rotate app --finish"), 0)
	app.want("AUTH app "+old, "-WRONGPASS")
	app.password = rotated

	const typed = "a-password-that-was-typed"
	script(t, node.Dial(), "ACL SETUSER saver on >"+typed+" +tally|backup %R~a*", "JOURNAL CREATE log j:", "SEAL j:k", "AMEND =late SET j:k 1", "UNSEAL j:k")
	backup := filepath.Join(t.TempDir(), "backup")
	saver := &tenant{t: t, node: node, name: "saver", password: typed}
	expect(t, saver.cli("backup "+backup), 5, "may not read *")
	script(t, node.Dial(), "ACL SETUSER saver %R~*")
	expect(t, cli("member demote "+node.Name), 0)
	expect(t, cli("leader transfer"), 0)
	expect(t, saver.cli("backup "+backup), 0)
	since := time.Now().Add(-time.Hour).Format(time.RFC3339)
	expect(t, cli("user remove app"), 0)
	if value, err := app.conn.Receive(); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("the removed user's connection gave %v, %v", value, err)
	}
	script(t, node.Dial(), "JOURNAL DROP log", "FLUSHALL")

	kept := "admin acl setuser,admin acl setuser,admin acl setuser,admin acl setuser,admin journal create,admin amend,admin unseal," +
		"admin acl setuser,admin member demote,admin leader transfer"
	equal(t, "the trail", actions(t, cli("audit --format jsonl --from "+since)), kept+",saver backup,admin acl deluser,admin journal drop,admin flushall")
	expect(t, cli("audit"), 0, "  =late SET j:k 1\n")
	expect(t, cli("audit --format csv"), 0, "time,user,address,action,database,details\n", ",amend,0,'=late SET j:k 1\n")
	equal(t, "the future", cli("audit --from "+farMs).Stdout, "TIME  USER  ADDRESS  ACTION  DATABASE  DETAILS\n")
	shown := expect(t, cli("audit"), 0, ">(password)").Stdout + string(readFile(t, backup))
	c.Kill()
	for _, n := range c.Nodes {
		shown += n.Log() + string(allFiles(t, n.DataDir))
	}
	for _, password := range []string{typed, old, rotated} {
		if strings.Contains(shown, password) {
			t.Errorf("the password %s is stored or shown", password)
		}
	}

	node = rig.NewNode(t, "restored", "--admin-password", tenantsAdminPassword)
	expect(t, rig.CLI(t, "restore", backup, "--data", node.DataDir), 0)
	node.Start()
	node.WaitReady()
	app.node = node
	app.signIn()
	app.want("GET a[1]:k", `"1"`)
	node.Kill()
	expect(t, rig.CLI(t, "recover", "--data", node.DataDir, "--yes"), 0)
	node.Start()
	node.WaitReady()
	equal(t, "the restored trail", actions(t, cli("audit --format jsonl")), kept+",system restore,system recover")
}

// actions lists who did what. It leaves out what the cluster did by itself.
func actions(t *testing.T, result rig.Result) string {
	t.Helper()
	var all []string
	for line := range strings.Lines(expect(t, result, 0).Stdout) {
		switch record := decode[map[string]string](t, line); {
		case strings.Contains(record["user"], "@"):
			all = append(all, "system "+record["action"])
		case strings.HasPrefix(record["address"], "127.0.0.1:"):
			all = append(all, record["user"]+" "+record["action"])
		}
	}
	return strings.Join(all, ",")
}

func allFiles(t *testing.T, folder string) []byte {
	t.Helper()
	var contents [][]byte
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			contents = append(contents, readFile(t, path))
		}
		return err
	})
	if err != nil || len(contents) == 0 {
		t.Fatalf("read %d files: %v", len(contents), err)
	}
	return bytes.Join(contents, nil)
}
