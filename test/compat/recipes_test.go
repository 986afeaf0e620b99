package compat

import (
	"fmt"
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
		"sliding-log.lua": {[]string{"2", "100"}, []call{
			{"1000", ":1"}, {"1090", ":1"}, {"1099", ":0"}, {"1100", ":1"}, {"1100", ":0"}, {"1189", ":0"}, {"1190", ":1"},
		}},
		"token-bucket.lua": {[]string{"4", "0.5", "2"}, []call{
			{"1000", ":1"}, {"1000", ":1"}, {"1003", ":0"}, {"1004", ":1"}, {"1004", ":0"},
			{"9000", ":1"}, {"9000", ":1"}, {"9000", ":0"},
		}},
	} {
		t.Run(name+" over time", func(t *testing.T) {
			session := transcript.Connect(t, addr)
			for i, c := range test.calls {
				script := atTime(recipes.files[name], c.atSeconds)
				if got := session.Do(append([]string{"EVAL", script, "1", name}, test.args...)...); got.String() != c.want {
					t.Fatalf("call %d, at %s s: got %s, want %s", i+1, c.atSeconds, got, c.want)
				}
			}
		})
	}

	for name, args := range map[string][]string{
		"fixed-window.lua":   {"10", "3600"},
		"sliding-window.lua": {"10", "1000000000"},
		"sliding-log.lua":    {"10", "3600"},
		"token-bucket.lua":   {"10", "0.0001", "1"},
	} {
		t.Run(name+" under contention", func(t *testing.T) {
			eval := append([]string{"EVAL", recipes.files[name], "1", "contended:" + name}, args...)
			if admitted := sumAtOnce(t, cluster.Nodes, 30, func(int) []string { return eval }); admitted != 10 {
				t.Errorf("admitted %d calls with a limit of 10", admitted)
			}
		})
	}

	t.Run("lease.lua", func(t *testing.T) {
		lease := func(atSeconds, job string) []string {
			return []string{"EVAL", atTime(recipes.files["lease.lua"], atSeconds), "1", "leases", "10", "100", job}
		}
		// The first jobs never give their places back.
		for _, round := range []struct {
			atSeconds string
			want      int64
		}{{"1000", 10}, {"1099", 0}, {"1100", 10}} {
			admitted := sumAtOnce(t, cluster.Nodes, 30, func(i int) []string { return lease(round.atSeconds, fmt.Sprint(round.atSeconds, "/", i)) })
			if admitted != round.want {
				t.Errorf("at %s s, %d jobs got a place", round.atSeconds, admitted)
			}
		}
	})
}

func atTime(script, seconds string) string {
	return strings.Replace(script, "redis.call('TIME')", "{'"+seconds+"', '0'}", 1)
}

// sumAtOnce sends a command from many clients, spread over the nodes, and adds up the replies.
func sumAtOnce(t *testing.T, nodes []*rig.Node, count int, args func(client int) []string) int64 {
	var sum atomic.Int64
	var callers sync.WaitGroup
	for i := range count {
		callers.Go(func() {
			value, err := nodes[i%len(nodes)].Try(args(i)...)
			if err != nil {
				t.Error(err)
			}
			sum.Add(value.Int)
		})
	}
	callers.Wait()
	return sum.Load()
}
