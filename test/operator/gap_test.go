package operator

import (
	"path/filepath"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func TestAFollowerLearnsOfARestoreOrARecovery(t *testing.T) {
	source, path := rig.StartNode(t), filepath.Join(t.TempDir(), "tally.backup")
	lastID := func(node *rig.Node) string {
		return node.Do("XREVRANGE", "usage", "+", "-", "COUNT", "1").Items[0].Items[0].Text
	}
	script(t, source.Dial(), "JOURNAL CREATE usage usage:", "INCRBY usage:acme 5")
	backedUp := lastID(source)
	source.MustCLI("backup", path)
	source.Do("INCRBY", "usage:acme", "7")
	later := lastID(source)
	source.Kill()
	expect(t, rig.CLI(t, "recover", "--data", source.DataDir, "--yes"), 0)
	source.Start()
	source.WaitReady()

	for node, seen := range map[*rig.Node][]string{source: {later}, restored(t, "restored", path): {backedUp, later}} {
		node.Do("INCRBY", "usage:acme", "100")
		for _, id := range seen {
			_, err := node.Dial().Do("XREAD", "STREAMS", "usage", id)
			if err == nil || !strings.HasPrefix(err.Error(), "TRIMMED") {
				t.Fatalf("on %s a follower at %s got %v", node.Name, id, err)
			}
			words := strings.Fields(err.Error())
			resumed := node.Do("XREAD", "STREAMS", "usage", words[len(words)-1]).Items[0].Items[1].Items
			equal(t, "records after the gap", len(resumed), 1)
			equal(t, "their ID", resumed[0].Items[0].Text, lastID(node))
		}
		equal(t, "the key's records", len(node.Do("HISTORY", "usage:acme").Items), 4-len(seen))
	}
}
