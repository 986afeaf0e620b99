package reserve

import (
	"errors"
	"testing"

	"tally/cluster/internal/members"
)

type disk struct{ free, appended, tables, ledgerNeeds int64 }

func (d *disk) FreeBytes() (uint64, error) { return uint64(d.free), nil }
func (d *disk) AppendedBytes() int64       { return d.appended }
func (d *disk) WrittenBytes() int64        { return d.tables }
func (d *disk) NeededBytes() int64         { return d.ledgerNeeds }

func reserveOn(d *disk, minFree, snapshot int64) *Reserve {
	return New(Config{Disk: d, Ledger: d, MinFreeBytes: minFree, HeadroomBytes: 40, SnapshotBytes: func() int64 { return snapshot }})
}

func TestTheReserveIsTheFlagOrWhatTheNodeNeeds(t *testing.T) {
	for _, c := range []struct {
		free, minFree, snapshot int64
		low                     bool
	}{{100, 100, 0, false}, {99, 100, 0, true}, {540, 100, 500, false}, {539, 100, 500, true}, {39, 0, 0, true}} {
		if reserveOn(&disk{free: c.free}, c.minFree, c.snapshot).Low() != c.low {
			t.Errorf("%+v", c)
		}
	}
}

func TestAFloodCountsBeforeTheNextMeasurement(t *testing.T) {
	d := &disk{free: 200}
	r := reserveOn(d, 100, 0)
	if d.appended = 150; !r.Low() || r.Room(40) != nil || !errors.Is(r.Room(41), ErrFull) {
		t.Errorf("%d bytes are free", r.FreeBytes())
	}
}

func TestTheLedgersNeedsAndWritesCount(t *testing.T) {
	d := &disk{free: 640, ledgerNeeds: 100}
	r := reserveOn(d, 0, 500)
	if r.Low() {
		t.Error("low with just enough")
	}
	if d.tables = 1; !r.Low() || r.FreeBytes() != 639 {
		t.Errorf("%d bytes are free, low is %t", r.FreeBytes(), r.Low())
	}
}

func TestASnapshotUsesTheReserveAndStopsShortOfAFullDisk(t *testing.T) {
	d := &disk{free: 540}
	r := reserveOn(d, 0, 500)
	err := r.Draft(500)
	if d.free -= 500; err != nil || r.Low() || !errors.Is(r.Draft(31), ErrFull) {
		t.Errorf("%d bytes are free, low is %t", r.FreeBytes(), r.Low())
	}
}

func TestBackgroundWorkSeesAtOnceWhatAnotherProgramHasTaken(t *testing.T) {
	for name, ask := range map[string]func(*Reserve, int64) error{"a table": (*Reserve).MeasuredRoom, "a snapshot": (*Reserve).Draft} {
		d := &disk{free: 1000}
		r := reserveOn(d, 0, 0)
		if d.free = 100; !errors.Is(ask(r, 95), ErrFull) {
			t.Errorf("%s was given room that is gone", name)
		}
	}
}

func TestALowFollowerTakesEntriesOnlyWhenTheClusterNeedsIt(t *testing.T) {
	r := reserveOn(&disk{free: 50}, 100, 0)
	if err := r.Accept(1); !errors.Is(err, ErrSpared) {
		t.Errorf("beside roomy voters: %v", err)
	}
	r.Observe(members.View{Verdict: members.Verdict{RefusesWrites: true}})
	if r.Accept(1) != nil || !errors.Is(r.Accept(45), ErrFull) {
		t.Error("it takes what fits, and no more")
	}
}
