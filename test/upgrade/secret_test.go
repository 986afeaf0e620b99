package upgrade

import (
	"testing"

	"tally/test/internal/rig"
)

// The nodes start empty, so they can find each other only by gossip.
func TestANodeWithASecondSecretTalksToRelease1(t *testing.T) {
	t.Parallel()
	c := mixed{rig.New(t, 3, "--cluster-secret", "the secret of both releases"), t, rig.Release1(t)}
	c.Nodes[0].Binary, c.Nodes[1].Binary = c.release1, c.release1
	c.Nodes[2].Flags = append(c.Nodes[2].Flags, "--second-cluster-secret", "the secret that is to come")
	c.Start()
	c.waitWhole()
	for i, n := range c.Nodes[1:] {
		c.makeLeader(n)
		if total := c.Nodes[2-i].Do("INCR", "hits").Int; total != int64(i+1) {
			t.Errorf("under %s, the count is %d", n.Name, total)
		}
	}
}
