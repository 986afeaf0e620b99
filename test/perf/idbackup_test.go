package perf

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"tally/internal/wire"
	"tally/snapshot"
	"tally/test/internal/events"
	"tally/test/internal/rig"
)

// From docs/formats.md.
const (
	recordOnceID = 24
	recordCohort = 28
	flagTimed    = 1
	digestBytes  = 16
)

const (
	idsPerMs     = 5 // as at 5,000 events a second
	knownSamples = 1000
	knownKey     = "known"
)

// An idBackup is a backup with many IDs, written record by record because sending them would take too long.
// The IDs are random UUIDs, and their deadlines, digests and replies vary as real ones do.
type idBackup struct {
	path  string
	known map[string]int64 // the first replies of the few IDs whose digest is that of INCR knownKey
}

func writeIDBackup(t *testing.T, count int) idBackup {
	// A real node supplies the other records, and a digest under their seed.
	source := rig.StartNode(t)
	waitLevel2(t, source)
	source.Do("ONCE", "model", "INCR", knownKey)
	model := source.MustCLI("backup", "-")
	source.Kill()

	backup := idBackup{filepath.Join(t.TempDir(), "backup"), map[string]int64{}}
	file, err := os.Create(backup.path)
	must(t, err)
	in, err := snapshot.NewReader(bytes.NewReader([]byte(model)))
	must(t, err)
	out := snapshot.NewWriter(file) // Close reports what Add would
	for record, err := in.Next(); !errors.Is(err, io.EOF); record, err = in.Next() {
		switch must(t, err); record[0] {
		case recordCohort:
		case recordOnceID:
			backup.addIDs(out, count, wire.NewReader(record[2:]))
		default:
			_ = out.Add(record)
		}
	}
	must(t, out.Close())
	must(t, file.Close())
	return backup
}

func (b idBackup) addIDs(out *snapshot.Writer, count int, model *wire.Reader) {
	const lifetimeMs = events.LifetimeSeconds * 1000
	_, _, _ = model.Bytes(), model.Uint(), model.Byte()
	nowMs, knownDigest := model.Int(), model.Fixed(digestBytes)
	cohorts := count / idsPerMs
	firstMs := nowMs - int64(cohorts)
	for cohort := range int64(cohorts) {
		_ = out.Add(wire.AppendCount(wire.AppendUint([]byte{recordCohort, 0}, uint64(firstMs+cohort+lifetimeMs)), idsPerMs))
	}
	var record []byte
	spacing := math.MaxUint64 / uint64(count)
	for i, order := range rand.Perm(cohorts * idsPerMs) {
		var bits, digest [16]byte
		binary.BigEndian.PutUint64(bits[:], uint64(i)*spacing+rand.Uint64N(spacing))
		binary.BigEndian.PutUint64(bits[8:], rand.Uint64())
		binary.BigEndian.PutUint64(digest[:], rand.Uint64())
		binary.BigEndian.PutUint64(digest[8:], rand.Uint64())
		id, timeMs, reply := events.ID(bits), firstMs+int64(order/idsPerMs), rand.Int64N(1e6)
		if order < knownSamples {
			digest, b.known[id] = [digestBytes]byte(knownDigest), reply
		}
		record = wire.AppendUint(wire.AppendString(append(record[:0], recordOnceID, 0), id), uint64(timeMs+lifetimeMs))
		record = append(wire.AppendInt(append(record, flagTimed), timeMs), digest[:]...)
		_ = out.Add(append(strconv.AppendInt(append(record, ':'), reply, 10), "\r\n"...))
	}
}

// check requires that the known IDs get their first replies.
func (b idBackup) check(t *testing.T, n *rig.Node) {
	conn := n.Dial()
	for id, want := range b.known {
		if got, err := conn.Do("ONCE", id, "INCR", knownKey); got.Int != want {
			t.Fatalf("%s gave %v, %v; want %d", id, got, err, want)
		}
	}
}

func waitLevel2(t *testing.T, n *rig.Node) {
	rig.Eventually(t, "feature level 2", func() error {
		if _, err := n.Try("RECEIPT", "none"); err != nil {
			return fmt.Errorf("RECEIPT: %w", err)
		}
		return nil
	})
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}
