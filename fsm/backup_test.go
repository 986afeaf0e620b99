package fsm_test

import (
	"bytes"
	"testing"

	"tally/fsm"
)

func reload(t *testing.T, snapshot *fsm.Snapshot) *fsm.Machine {
	t.Helper()
	defer snapshot.Close()
	var stream bytes.Buffer
	machine := fsm.New()
	if err := snapshot.Write(&stream); err != nil {
		t.Fatal(err)
	} else if err := machine.Restore(&stream); err != nil {
		t.Fatal(err)
	}
	return machine
}

func TestTheLastBackupOnlyMovesForwardAndStaysWithItsCluster(t *testing.T) {
	first := fsm.Backup{TimeMs: startMs, Node: "a", Place: "/backups/1"}
	newLevel1Node(t).expect(first.Encode(), fsm.OutcomeRefused)
	n := newNode(t)
	n.expect(first.Encode(), fsm.OutcomeApplied)
	for _, stale := range []fsm.Backup{first, {TimeMs: startMs - 1, Place: "/backups/0"}, {TimeMs: startMs + 1, Node: "b", Place: first.Place}} {
		n.expect(stale.Encode(), fsm.OutcomeSuperseded)
	}
	if got := reload(t, n.Snapshot()).Stats().LastBackup; got != first {
		t.Errorf("a replica has %+v", got)
	}
	if got := reload(t, n.Snapshot().WithoutMembers()).Stats().LastBackup; got != (fsm.Backup{}) {
		t.Errorf("a new cluster has %+v", got)
	}
}

func TestALabelIsWrittenFromLevel2AndIsNoPartOfTheState(t *testing.T) {
	source := fsm.Source{ClusterID: "abc", ClusterName: "prod"}
	for n, want := range map[*node]fsm.Source{newLevel1Node(t): {}, newNode(t): source} {
		snapshot := n.Snapshot()
		snapshot.Label(source)
		restored := reload(t, snapshot)
		if got, again := restored.Source(), reload(t, restored.Snapshot()).Source(); got != want || again != (fsm.Source{}) {
			t.Errorf("level %d: the label is %+v, and then %+v", n.Level(), got, again)
		}
	}
}
