package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// waitRemembered waits until n has stored that member has started so many times.
func waitRemembered(t *testing.T, n, member *rig.Node, boots int) {
	t.Helper()
	row := fmt.Sprintf(`"name":%q,"peer_addr":%q,"boot":%d}`, member.Name, member.PeerAddr(), boots)
	rig.Eventually(t, n.Name+" to remember "+member.Name, func() error {
		identity, err := os.ReadFile(filepath.Join(n.DataDir, "identity"))
		if err == nil && !strings.Contains(string(identity), row) {
			err = fmt.Errorf("its identity is %s", identity)
		}
		return err
	})
}

func TestOldCopyIsStoppedByAMemberThatHasNoLeaderYet(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, 3)
	original, witness := c.Nodes[0], c.Nodes[1]
	original.Terminate()
	copied := filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(copied, os.DirFS(original.DataDir)); err != nil {
		t.Fatal(err)
	}
	original.Restart()
	waitRemembered(t, witness, original, 2)
	for _, n := range c.Nodes {
		n.Kill()
	}

	witness.Start()
	witness.WaitHealthy()
	original.DataDir = copied
	for range 2 {
		original.Start()
		expectStop(t, original.Wait(), 1, "old copy")
	}
}

func TestWipedFounderStopsAlsoWhenItStartsFirst(t *testing.T) {
	t.Parallel()
	c, founder := growFromOne(t)
	founder.Do("INCRBY", "hits", "12")
	others := c.Others(founder)
	for _, n := range others {
		waitRemembered(t, n, others[0], 1)
		waitRemembered(t, n, others[1], 1)
	}
	for _, n := range c.Nodes {
		n.Kill()
	}

	founder.Wipe()
	founder.Restart()
	for _, n := range others {
		n.Start()
	}
	expectStop(t, founder.Wait(), 1, "second one")
	others[0].WaitReady()
	if count := others[0].Counter("hits"); count != 12 {
		t.Errorf("the cluster counts %d, want 12", count)
	}
}
