package store

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"tally/cluster/internal/store/identity"
	"tally/cluster/internal/store/votes"
)

func (f *fixture) replace(successor Identity) error {
	damaged, err := OpenDamaged(f.path, Options{Disk: f.disk.Attach(), SegmentBytes: testSegmentBytes})
	if err != nil {
		return err
	}
	defer damaged.Close()
	return damaged.Replace(successor)
}

// aside returns the files that were set aside, by their former names.
func (f *fixture) aside() map[string][]byte {
	files := map[string][]byte{}
	for name, content := range f.files() {
		if former, found := strings.CutPrefix(name, asidePrefix); found {
			files[former] = content
		}
	}
	return files
}

// The old files are sound here, as those of a node that found its damage while it ran can seem at a start.
func TestACrashInARepairLeavesTheOldNodeWholeOrANewOneEmpty(t *testing.T) {
	old := simulated(t).fill()
	oldID, before, oldFiles := old.Identity().NodeID, old.state(), old.close().files()
	files := maps.Clone(oldFiles)
	files["damaged.log-0000000099"], files["damaged.vote"], files["notes"] = []byte("an earlier set"), []byte("an earlier set"), []byte("the user's")
	successor, outcomes := Identity{NodeID: NewID(), ClusterID: "c"}, map[string]int{}
	crashAtEachStep(t, "data", files, func(f *fixture) error { return f.replace(successor) }, func(f *fixture, finished bool) {
		self := f.Identity()
		if outcomes[self.NodeID]++; self.NodeID == oldID && !finished {
			f.wantState(before)
			return
		}
		f.wantState(state{})
		if self.NodeID != successor.NodeID || self.ClusterID != "c" || self.Replacing || f.files()["notes"] == nil {
			t.Fatalf("the identity is %+v, and the files are %q", self, f.names())
		}
		if aside := f.aside(); !maps.EqualFunc(aside, oldFiles, bytes.Equal) {
			t.Fatalf("set aside: %q", slices.Sorted(maps.Keys(aside)))
		}
	})
	if outcomes[oldID] == 0 || outcomes[successor.NodeID] < 20 {
		t.Errorf("the crashes gave %v", outcomes)
	}
}

func TestNoRepairWithoutAnIdentity(t *testing.T) {
	for _, name := range []string{identity.File, identity.File + stagedSuffix} {
		f := simulated(t).fill().close()
		f.put(name, []byte("junk"))
		f.wantUnchangedBy(func() { wantLine(t, f.replace(Identity{NodeID: NewID()}), "damaged: "+name) })
	}
	f := simulated(t).fill().close()
	f.put(identity.File, nil)
	f.wantUnchangedBy(func() { wantLine(t, f.replace(Identity{NodeID: NewID()}), "damaged: identity") })
}

func TestOldFilesGiveWayWhenRoomIsShort(t *testing.T) {
	f := simulated(t).fill().close()
	f.put(votes.File, nil)
	if _, damaged := errors.AsType[*Damage](f.open()); !damaged {
		t.Fatal("a missing vote is no Damage")
	}
	must(t, f.replace(Identity{NodeID: NewID()}))
	for _, want := range []bool{true, false} {
		if found, err := f.reopen().RemoveAside(); found != want || err != nil || len(f.aside()) > 0 {
			t.Errorf("found %v, %v; left %q", found, err, f.names())
		}
	}
	f.fill().close().disk.SetCapacity(f.disk.UsedBytes() + newFilesBytes)
	must(t, f.replace(Identity{NodeID: NewID()}))
	if f.reopen().wantState(state{}); len(f.aside()) > 0 {
		t.Errorf("on a small disk there are %q", f.names())
	}
}
