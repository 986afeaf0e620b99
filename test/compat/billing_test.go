package compat

import (
	"testing"

	"tally/test/internal/rig"
)

func TestBillingRecipe(t *testing.T) {
	readPage(t, "billing.md").run(t, rig.Start(t, 3).Follower().Addr())
}

func TestBillingCommands(t *testing.T) {
	readPage(t, "commands.md").run(t, rig.StartNode(t).Addr())
}
