package operator

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

func TestImportRefusesAStaleReplica(t *testing.T) {
	primary, replica := startReplicated(t)
	node := rig.StartNode(t)
	expect(t, node.CLI("import", replica.url(), "--dry-run"), 0, "total   1")

	// A frozen primary keeps its connections, so the link still shows as up.
	primary.process.Signal(syscall.SIGSTOP)
	expect(t, node.CLI("import", replica.url(), "--timeout", "5s"), 5, "heard nothing", "--allow-stale")
	primary.process.Signal(syscall.SIGKILL)
	replica.waitInfo(t, "master_link_status:down")
	expect(t, node.CLI("import", replica.url()), 5, "cut off", "--allow-stale")
	expect(t, node.CLI("import", replica.url(), "--dry-run"), 5, "cut off")

	empty := startRedis(t, client.Options{}, "--replicaof", strings.Replace(primary.addr, ":", " ", 1))
	expect(t, node.CLI("import", empty.url()), 5, "never synced")
	expect(t, node.CLI("import", empty.url(), "--allow-stale"), 0, "total  0")
	equal(t, "keys", script(t, node.Dial(), "DBSIZE"), ":0")

	expect(t, node.CLI("import", replica.url(), "--allow-stale"), 0, "total   1")
	equal(t, "hits", node.Counter("hits"), 7)
	script(t, replica.dial(t), "CONFIG SET replica-serve-stale-data no")
	expect(t, node.CLI("import", replica.url(), "--allow-stale"), 5, "MASTERDOWN")
}

func TestImportFailsIfTheReplicaIsCutOffOnTheWay(t *testing.T) {
	const keys = 100_000
	primary, replica := startReplicated(t)
	from := primary.dial(t)
	fill(t, from, keys)
	script(t, from, "WAIT 1 0")
	node := rig.StartNode(t)
	to := node.Dial()

	process := rig.Spawn(t, "import", rig.Command{Args: []string{rig.Binary(t), "import", replica.url(), "--addr", node.Addr()}})
	for process.Running() && script(t, to, "DBSIZE") == ":0" {
		continue // the first keys are the moment to strike
	}
	process.Signal(syscall.SIGSTOP)
	primary.process.Signal(syscall.SIGKILL)
	replica.waitInfo(t, "master_link_status:down")
	process.Signal(syscall.SIGCONT)
	expect(t, process.Wait(), 1, "stopped early", "cut off")
}

func TestImportRefusesASourceThatIsLoading(t *testing.T) {
	source := startRedis(t, client.Options{}, "--enable-debug-command", "yes", "--key-load-delay", "10000",
		"--loading-process-events-interval-bytes", "1024")
	from := source.dial(t)
	fill(t, from, 20_000)
	node := rig.StartNode(t)
	from.Send("DEBUG", "RELOAD")
	if err := from.Flush(); err != nil {
		t.Fatal(err)
	}
	source.waitInfo(t, "\nloading:1")
	expect(t, node.CLI("import", source.url(), "--allow-stale"), 5, "still loading")
	source.process.Signal(syscall.SIGKILL)
}

func TestImportRefusesATallyWithSealsOrOnceIDs(t *testing.T) {
	source, node := rig.Start(t, 3), rig.StartNode(t)
	from, url := source.Leader().Dial(), "redis://"+source.Follower().Addr()
	script(t, from, "SET hits 7", "SELECT 3", "SEAL closed")
	expect(t, node.CLI("import", url, "--allow-stale"), 5, "seals (1)", "tally backup", "tally restore")
	script(t, from, "UNSEAL closed")
	expect(t, node.CLI("import", url, "--dry-run"), 0, "total   1")
	script(t, from, "ONCE event INCR hits")
	expect(t, node.CLI("import", url+"/0", "--match", "hits"), 5, "ONCE IDs (1)")
	equal(t, "keys", script(t, node.Dial(), "DBSIZE"), ":0")
}

func TestImportAsALimitedUser(t *testing.T) {
	source := startRedis(t, client.Options{})
	const rights = " on >pass ~usage:* +@read +@connection +multi +exec"
	script(t, source.dial(t), "SET usage:calls 7 PXAT "+farMs, "HSET usage:bytes acme 9", "SET session 1",
		"ACL SETUSER billing"+rights+" +info", "ACL SETUSER blind"+rights, "ACL SETUSER timeless"+rights+" +info -pexpiretime")
	node := rig.StartNode(t)
	as := func(user string, flags ...string) rig.Result {
		return node.CLI(append([]string{"import", fmt.Sprintf("redis://%s:pass@%s", user, source.addr)}, flags...)...)
	}
	expect(t, as("billing"), 5, `key "session"`, "--match")
	expect(t, as("blind", "--match", "usage:*"), 5, "+info")
	expect(t, as("timeless", "--match", "usage:*"), 5, "pexpiretime")
	equal(t, "keys", script(t, node.Dial(), "DBSIZE"), ":0")

	expect(t, as("billing", "--match", "usage:*"), 0, "total   2")
	equal(t, "copied", script(t, node.Dial(), "PEXPIRETIME usage:calls", "HGET usage:bytes acme", "DBSIZE"), ":"+farMs+` "9" :2`)
}

func TestImportGivesOneStatusForEitherSidesPassword(t *testing.T) {
	openSource, lockedSource := startRedis(t, client.Options{}), startRedis(t, client.Options{Password: "right"}, "--requirepass", "right")
	openNode, lockedNode := rig.StartNode(t), rig.NewNode(t, "locked", "--password", "right")
	lockedNode.Client.Password = "right"
	lockedNode.Start()
	lockedNode.WaitReady()
	for _, c := range []struct{ source, node, flags, want string }{
		{lockedSource.addr, openNode.Addr(), "", "a password is needed"},
		{lockedSource.addr, openNode.Addr(), "--source-password guess", "wrong password"},
		{"nobody:right@" + lockedSource.addr, openNode.Addr(), "", "wrong password"},
		{openSource.addr, openNode.Addr(), "--source-password guess", "has none"},
		{openSource.addr, lockedNode.Addr(), "", "a password is needed"},
		{openSource.addr, lockedNode.Addr(), "--password guess", "wrong password"},
		{openSource.addr, openNode.Addr(), "--password guess", "has none"},
	} {
		expect(t, rig.CLI(t, append([]string{"import", "redis://" + c.source, "--addr", c.node}, strings.Fields(c.flags)...)...), 5, c.want)
	}
}
