// Package ledger harms real processes where they keep their ledger.
package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"tally/test/internal/events"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	paddingBytes = 8 << 10
	// eventsPerSnapshot fill the 16 MiB of log after which a node takes one.
	eventsPerSnapshot = 16 << 20 / paddingBytes
)

func newSeries() *events.Series { return &events.Series{Key: "events", Padding: paddingBytes} }

func waitLevel2(t *testing.T, n *rig.Node) {
	rig.Eventually(t, "feature level 2", func() error {
		_, err := n.Try("RECEIPT", "none")
		return err
	})
}

func waitFile(t *testing.T, n *rig.Node, name string) {
	rig.Eventually(t, name, func() error {
		_, err := os.Stat(filepath.Join(n.DataDir, name))
		return err
	})
}

// sendUntilSnapshots sends events until a node has taken so many more.
func sendUntilSnapshots(t *testing.T, series *events.Series, n *rig.Node, more float64) {
	taken := func() float64 { return gauge.Read(t, n)["tally_snapshots_total"] }
	goal := taken() + more
	rig.Eventually(t, "snapshots", func() error {
		if series.Send(t, n, eventsPerSnapshot/10); taken() < goal {
			return fmt.Errorf("%v of %v", taken(), goal)
		}
		return nil
	})
}
