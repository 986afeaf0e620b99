package compat

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tally/internal/transcript"
	"tally/test/internal/rig"
)

func TestRecipes(t *testing.T) {
	cluster, recipes := rig.Start(t, 3), readPage(t, "recipes.md")
	addr := cluster.Follower().Addr()
	t.Run("as printed", func(t *testing.T) { recipes.run(t, addr) })

	// The page's examples cannot wait, so these give its scripts another clock.
	type call struct{ atSeconds, want string }
	for name, test := range map[string]struct {
		args  []string
		calls []call
	}{
		"sliding-window.lua": {[]string{"2", "100"}, []call{
			{"1090", ":1"}, {"1099", ":1"}, {"1099", ":0"}, {"1100", ":0"}, {"1149", ":0"}, {"1150", ":1"}, {"1150", ":0"},
			{"1300", ":1"}, {"1300", ":1"}, {"1300", ":0"},
		}},
		"token-bucket.lua": {[]string{"4", "0.5", "2"}, []call{
			{"1000", ":1"}, {"1000", ":1"}, {"1003", ":0"}, {"1004", ":1"}, {"1004", ":0"},
			{"9000", ":1"}, {"9000", ":1"}, {"9000", ":0"},
		}},
	} {
		t.Run(name+" over time", func(t *testing.T) {
			session := transcript.Connect(t, addr)
			for i, c := range test.calls {
				script := strings.Replace(recipes.files[name], "redis.call('TIME')", "{'"+c.atSeconds+"', '0'}", 1)
				if got := session.Do(append([]string{"EVAL", script, "1", name}, test.args...)...); got.String() != c.want {
					t.Fatalf("call %d, at %s s: got %s, want %s", i+1, c.atSeconds, got, c.want)
				}
			}
		})
	}

	for name, args := range map[string][]string{
		"fixed-window.lua":   {"10", "3600"},
		"sliding-window.lua": {"10", "1000000000"},
		"token-bucket.lua":   {"10", "0.0001", "1"},
	} {
		t.Run(name+" under contention", func(t *testing.T) {
			eval := append([]string{"EVAL", recipes.files[name], "1", "contended:" + name}, args...)
			if admitted := sumAtOnce(t, cluster.Nodes, 30, eval); admitted != 10 {
				t.Errorf("admitted %d calls with a limit of 10", admitted)
			}
		})
	}
}

// sumAtOnce sends a command from many clients, spread over the nodes, and adds up the replies.
func sumAtOnce(t *testing.T, nodes []*rig.Node, count int, args []string) int64 {
	var sum atomic.Int64
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() {
			value, err := nodes[i%len(nodes)].Try(args...)
			if err != nil {
				t.Error(err)
			}
			sum.Add(value.Int)
		})
	}
	callers.Wait()
	return sum.Load()
}
