package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tally/test/internal/events"
	"tally/test/internal/rig"
)

func flip(t *testing.T, path string, offset int64) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	var one [1]byte
	_, readErr := file.ReadAt(one[:], offset)
	one[0] ^= 0x10
	_, writeErr := file.WriteAt(one[:], offset)
	if err := errors.Join(readErr, writeErr, file.Close()); err != nil {
		t.Fatal(err)
	}
}

func largestTable(n *rig.Node) (path string, size int64) {
	tables, _ := filepath.Glob(filepath.Join(n.DataDir, "ledger-*")) // fails only for a bad pattern
	for _, candidate := range tables {
		if info, err := os.Stat(candidate); err == nil && info.Size() > size {
			path, size = candidate, info.Size()
		}
	}
	return path, size
}

// The table is too large for a start to read, so the node serves until it meets the damage.
func TestAFlippedByteStopsTheNodeAndMakesNoIDLookNew(t *testing.T) {
	t.Parallel()
	n, series := rig.StartNode(t), newSeries()
	waitLevel2(t, n)
	sendUntilSnapshots(t, series, n, 1)
	n.Kill()
	path, size := largestTable(n)
	// A table ends with its filter, its index, its footer and its name.
	for _, offset := range []int64{size / 2, size - 40_000, size - 2000, size - 40} {
		flip(t, path, offset)
		n.Start()
		for deadline := time.Now().Add(rig.Patience); n.Running() && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if err := series.Try(n, 0, series.Sent); errors.As(err, new(events.Miscount)) {
				t.Fatalf("with byte %d of %d flipped, %v", offset, size, err)
			} else if code := rig.ErrorCode(err); code != "" && code != "LOADING" && !rig.IsOutage(err) {
				t.Fatalf("with byte %d of %d flipped, a client got %v", offset, size, err)
			}
		}
		result := n.Wait()
		lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
		if last := lines[len(lines)-1]; result.Code != 1 || !strings.Contains(last, "is damaged: "+filepath.Base(path)) {
			t.Fatalf("with byte %d of %d flipped, the node ended with %v", offset, size, result)
		}
		flip(t, path, offset)
	}
	n.Restart()
	series.Check(t, n)
}
