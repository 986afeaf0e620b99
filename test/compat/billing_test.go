package compat

import (
	"path/filepath"
	"slices"
	"testing"

	"tally/test/internal/rig"
)

// The page takes a backup and goes on. Its last examples run on a node that is restored from that backup.
func TestBillingRecipe(t *testing.T) {
	page, c := readPage(t, "billing.md"), rig.Start(t, 3)
	restoreAt := slices.IndexFunc(page.sections, func(s section) bool { return s.title == "After a restore" })
	if restoreAt < 0 {
		t.Fatal("the page has no examples for a restore")
	}
	follower := c.Follower()
	dir, env := page.workplace(t, follower.Addr())
	runSections(t, page.sections[:restoreAt], dir, env)

	c.Kill()
	restored := rig.NewNode(t, "restored")
	restored.SetPorts(follower.Ports())
	if result := rig.CLI(t, "restore", filepath.Join(dir, "december.tally"), "--data", restored.DataDir); result.Code != 0 {
		t.Fatal(result)
	}
	restored.Start()
	restored.WaitReady()
	runSections(t, page.sections[restoreAt:], dir, env)
}

func TestBillingCommands(t *testing.T) {
	readPage(t, "commands.md").run(t, rig.StartNode(t).Addr())
}
