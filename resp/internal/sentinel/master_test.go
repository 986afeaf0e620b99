package sentinel

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A second is one second in the life of node a, whose peers are b and c.
type second struct {
	serving string
	agreed  string
	unfit   bool
	want    string
	down    bool
}

func follow(t *testing.T, seconds []second) {
	t.Helper()
	tracker, start := NewTracker(2*time.Second), time.Now()
	for i, s := range seconds {
		node := func(name string) Node { return Node{ID: name, Addr: name, Serving: strings.Contains(s.serving, name)} }
		got := tracker.Update(start.Add(time.Duration(i)*time.Second),
			Cluster{Self: node("a"), Peers: []Node{node("b"), node("c")}, MasterID: s.agreed, Unfit: s.unfit})
		if got.Addr != s.want || got.Down != s.down {
			t.Errorf("second %d: got %+v, want %+v", i, got, s)
		}
	}
}

func TestTheAgreedMasterOutlastsPauses(t *testing.T) {
	follow(t, []second{
		{serving: "abc", agreed: "b", want: "b"},
		{serving: "", agreed: "b", want: "b"}, // an election
		{serving: "", want: "b"},              // in which the cluster's word is lost
		{serving: "abc", want: "b"},
		{serving: "ac", agreed: "b", want: "b"}, // b dies
		{serving: "ac", agreed: "b", want: "b"},
		{serving: "ac", agreed: "b", want: "b", down: true},
		{serving: "a", agreed: "c", want: "c"}, // chosen before a probe shows that it serves
		{serving: "abc", agreed: "a", want: "a"},
		{serving: "", want: "a"},
		{serving: "abc", agreed: "a", want: "a"},
	})
}

func TestANodeThatCannotServeNeverNamesItself(t *testing.T) {
	follow(t, []second{
		{serving: "abc", agreed: "a", want: "a"},
		{serving: "", agreed: "a", unfit: true, want: "b", down: true},
		{serving: "c", agreed: "c", unfit: true, want: "c"},
		{serving: "abc", agreed: "a", want: "a"},
		{serving: "ac", agreed: "a", unfit: true, want: "c"},
		{serving: "abc", agreed: "unknown", want: "a"},
	})
}

func TestWithoutAnAgreedMasterANodeChooses(t *testing.T) {
	follow(t, []second{
		{serving: "c", want: "c"}, // catching up
		{serving: "abc", want: "a"},
		{serving: "", want: "a"}, // an election
		{serving: "abc", want: "a"},
		{serving: "c", want: "a"},
		{serving: "c", want: "a"},
		{serving: "c", want: "c"}, // more than a pause
		{serving: "bc", want: "c"},
		{serving: "", want: "c", down: true},
		{serving: "b", want: "b"},
		{serving: "abc", want: "a"},
		{serving: "abc", unfit: true, want: "b"},
	})
}

func TestNamesInUseOutlastOthers(t *testing.T) {
	var known Names
	for i := range 10 * maxNames {
		known.Remember(strconv.Itoa(i))
		known.Remember("billing")
	}
	names := known.All()
	if len(names) != maxNames+len(standingNames) || !slices.Contains(names, "billing") || !slices.Contains(names, "mymaster") {
		t.Errorf("names are %q", names)
	}
}
