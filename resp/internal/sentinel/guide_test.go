package sentinel

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestChoiceOverALifetime(t *testing.T) {
	guide, start := NewGuide(2*time.Second), time.Now()
	for second, step := range []struct {
		serving       string // of this node a, and its peers b and c
		leave         bool
		want          string
		down, changed bool
	}{
		{serving: "c", want: "c", changed: true}, // catching up
		{serving: "abc", want: "a", changed: true},
		{serving: "", want: "a"}, // an election
		{serving: "abc", want: "a"},
		{serving: "c", want: "a"},
		{serving: "c", want: "a"},
		{serving: "c", want: "c", changed: true}, // past the grace
		{serving: "bc", want: "c"},
		{serving: "", want: "c", down: true},
		{serving: "b", want: "b", changed: true},
		{serving: "abc", want: "a", changed: true},
		{serving: "abc", leave: true, want: "b", changed: true},
	} {
		node := func(name string) Node { return Node{Addr: name, Serving: strings.Contains(step.serving, name)} }
		if step.leave {
			guide.Leave()
		}
		got, changed := guide.Update(start.Add(time.Duration(second)*time.Second), node("a"), []Node{node("b"), node("c")})
		if got.Addr != step.want || got.Down != step.down || changed != step.changed {
			t.Errorf("second %d: got %+v, changed %v; want %+v", second, got, changed, step)
		}
	}
}

func TestNamesInUseOutlastOthers(t *testing.T) {
	guide := NewGuide(time.Second)
	for i := range 10 * maxNames {
		guide.Remember(strconv.Itoa(i))
		guide.Remember("billing")
	}
	names := guide.Names()
	if len(names) != maxNames+len(standingNames) || !slices.Contains(names, "billing") || !slices.Contains(names, "mymaster") {
		t.Errorf("names are %q", names)
	}
}
