package limits

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tally/internal/client"
	"tally/test/internal/rig"
)

const (
	heavyClients = 64
	// crowdedTime is two request timeouts, so that a starved client would have had its error.
	crowdedTime = 5 * time.Second
	endless     = "while true do end"
)

// A heavyLoad is what each heavy client sends again and again.
type heavyLoad struct {
	nodes      int
	clients    int // heavyClients if zero
	reconnects bool
	prepare    func(n *rig.Node)
	commands   func(serial int64) [][]string
}

func each(commands ...[]string) func(int64) [][]string {
	return func(int64) [][]string { return commands }
}

func TestLightClientsAreNotStarved(t *testing.T) {
	loop := []string{"EVAL", endless, "0"}
	largest := strings.Repeat("x", 16*mib-kib)
	for name, load := range map[string]heavyLoad{
		"endless scripts":             {nodes: 1, commands: each(loop)},
		"on every node, reconnecting": {nodes: 3, reconnects: true, commands: each(loop)},
		"a new script each time": {nodes: 1, reconnects: true, commands: func(serial int64) [][]string {
			return [][]string{{"EVAL", fmt.Sprint(endless, " --", serial), "0"}}
		}},
		"EVALSHA under ONCE": {
			nodes: 1, prepare: func(n *rig.Node) { n.Do("SCRIPT", "LOAD", endless) },
			commands: func(serial int64) [][]string {
				return [][]string{{"ONCE", fmt.Sprint("id", serial), "EVALSHA", "694a5fe1ddb97a4c6a1bf299d9537c7d3d0f84e7", "0"}}
			},
		},
		"transactions": {nodes: 1, commands: each([]string{"MULTI"}, loop, loop, []string{"EXEC"})},
		// A node reads eight of these at a time, so more clients would only fill this process.
		"largest SETs": {nodes: 1, clients: 12, commands: each([]string{"SET", "large", largest})},
		"largest GETs": {nodes: 1, prepare: func(n *rig.Node) { n.Do("SET", "large", largest) }, commands: each([]string{"GET", "large"})},
		"KEYS":         {nodes: 1, prepare: fillWithKeys, commands: each([]string{"KEYS", "*a*b"})},
	} {
		t.Run(name, func(t *testing.T) { crowdOut(t, rig.Start(t, load.nodes).Nodes, load) })
	}
}

func TestLightClientsAreNotStarvedUnderARelease1Leader(t *testing.T) {
	c := rig.New(t, 1)
	leader := c.Nodes[0]
	leader.Binary = rig.Release1(t)
	c.Start()
	follower := c.Add()
	c.Start()
	crowdOut(t, []*rig.Node{follower}, heavyLoad{commands: each([]string{"EVAL", endless, "0"})})
	if c.Leader() != leader {
		t.Error("release 1 did not lead to the end")
	}
}

func fillWithKeys(n *rig.Node) {
	for part := range 20 {
		n.Do("EVAL", "for i = 1, 50000 do redis.call('SET', 'a:fairly:long:name:' .. ARGV[1] .. ':' .. i, 1) end", "0", fmt.Sprint(part))
	}
}

// crowdOut requires that light clients, old and new, get no error beside the heavy ones, and that those get answers too.
func crowdOut(t *testing.T, nodes []*rig.Node, load heavyLoad) {
	if load.prepare != nil {
		load.prepare(nodes[0])
	}
	counting := rig.StartLoad(t, "hits", 1, nodes...)
	counting.Undisturbed(nodes, func() {
		ctx, stop := context.WithTimeout(t.Context(), crowdedTime)
		defer stop()
		var serial, answered atomic.Int64
		var clients sync.WaitGroup
		for i := range cmp.Or(load.clients, heavyClients) {
			clients.Go(func() { load.run(ctx, t, nodes[i%len(nodes)], &serial, &answered) })
		}
		for _, light := range [][]string{{"INCR", "new"}, {"GET", "new"}, {"EVAL", "return redis.call('INCR', 'scripted')", "0"}} {
			clients.Go(func() { sendAsNewClients(ctx, t, nodes[0], light) })
		}
		if clients.Wait(); answered.Load() < 2 {
			t.Errorf("%d heavy commands were answered", answered.Load())
		}
		t.Log(answered.Load(), "heavy commands were answered")
	})
	counting.Check(nodes[0])
}

func sendAsNewClients(ctx context.Context, t *testing.T, n *rig.Node, args []string) {
	var slowest time.Duration
	for pace := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-pace {
		started := time.Now()
		if _, err := n.Try(args...); err != nil {
			t.Errorf("a new client's %s got %v", args[0], err)
		}
		slowest = max(slowest, time.Since(started))
	}
	t.Logf("the slowest %s took %s", args[0], slowest.Round(time.Millisecond))
}

func (l heavyLoad) run(ctx context.Context, t *testing.T, n *rig.Node, serial, answered *atomic.Int64) {
	for ctx.Err() == nil {
		conn, err := n.Connect()
		if err != nil {
			t.Error(err)
			return
		}
		for again := true; again && ctx.Err() == nil; {
			switch err := sendAll(conn, l.commands(serial.Add(1))); {
			case err == nil || strings.Contains(err.Error(), "instructions"):
				answered.Add(1)
				again = !l.reconnects
			case rig.IsOutage(err), strings.Contains(err.Error(), "128 MiB"):
				again = !l.reconnects && rig.ErrorCode(err) == "TRYAGAIN"
			default:
				t.Errorf("a heavy client got %v", err)
				again = false
			}
		}
		conn.Close()
	}
}

func sendAll(conn *client.Conn, commands [][]string) error {
	for _, args := range commands {
		if _, err := conn.Do(args...); err != nil {
			return err
		}
	}
	return nil
}
