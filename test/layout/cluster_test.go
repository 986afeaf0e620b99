package layout

import (
	"slices"
	"strings"
	"testing"
)

// clusterRows lists the parts of a node from the top down. A part may import only those in the rows below it.
var clusterRows = [][]string{
	{"marks", "reads"},
	{"submit", "health", "formation", "membership", "backups", "repair"},
	{"consensus", "peers", "leadership", "master"},
	{"remedy", "store", "gossip", "reserve", "turns", "clock"},
	{"link"},
	{"members", "timing"},
}

// onlyIn names the parts of a node that may import a package. The rest are handed what they need.
var onlyIn = map[string][]string{
	"tally/cluster/internal/remedy":   {"consensus"},
	"github.com/hashicorp/raft":       {"remedy", "consensus", "store", "link"},
	"github.com/hashicorp/memberlist": {"gossip"},
	"go.etcd.io/bbolt":                {"store"},
}

func clusterPartOf(dir string) (part string, row int) {
	part, _, _ = strings.Cut(strings.TrimPrefix(dir, "cluster/internal/"), "/")
	return part, slices.IndexFunc(clusterRows, func(parts []string) bool { return slices.Contains(parts, part) })
}

func TestANodesPartsImportOneWayAndNeverTheNode(t *testing.T) {
	for dir, imports := range productImports(t) {
		part, row := clusterPartOf(dir)
		if row < 0 && within(dir, "cluster/internal") {
			t.Errorf("%s has no row among a node's parts", dir)
		}
		for _, imported := range imports {
			other, otherRow := clusterPartOf(strings.TrimPrefix(imported, "tally/"))
			allowed, restricted := onlyIn[imported]
			if within(dir, "cluster") && restricted && !slices.Contains(allowed, part) ||
				within(dir, "cluster/internal") && within(imported, "tally/cluster") && other != part && otherRow <= row {
				t.Errorf("%s imports %s", dir, imported)
			}
		}
	}
}
