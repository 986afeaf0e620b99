package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func TestANodeTakesBackupsAndRepairsItselfUnderRelease1(t *testing.T) {
	c := startRelease1(t)
	n, folder := c.Nodes[0], t.TempDir()
	n.Do("INCRBY", "hits", "7")
	n.Flags = []string{"--replace-damaged", "--backup-to", folder}
	c.upgrade(n)
	n.WaitLog("took a backup")
	backups, _ := filepath.Glob(filepath.Join(folder, "tally-*"))
	restore := rig.Run(t, rig.Command{Args: []string{c.release1, "restore", backups[0], "--data", filepath.Join(t.TempDir(), "data")}})
	if !strings.Contains(restore.Stdout, "Restored 1 key") {
		t.Errorf("release 1 restores it with %v", restore)
	}

	old := n.Status()
	n.Terminate()
	if err := os.Remove(filepath.Join(n.DataDir, "vote")); err != nil {
		t.Fatal(err)
	}
	n.Start()
	c.waitWhole()
	if now := n.Status(); now.ID == old.ID || now.ClusterID != old.ClusterID {
		t.Errorf("%+v became %+v", old, now)
	}
	// No member could tell it of the last backup, so it looks in the store.
	rig.Eventually(t, "the age of the last backup", func() error {
		if table := n.MustCLI("status"); !strings.Contains(table, "ago; one every") {
			return fmt.Errorf("%s", table)
		}
		return nil
	})
	n.MustCLI("verify")
}
