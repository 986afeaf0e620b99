package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"tally/test/internal/rig"
)

// devNodes returns handles for talking to the nodes of `tally dev`, whose
// client ports are consecutive.
func devNodes(t *testing.T) []*rig.Node {
	first := rig.NewNode(t, "first")
	nodes := []*rig.Node{first}
	for i, name := range []string{"second", "third"} {
		n := rig.NewNode(t, name)
		n.SetPorts(rig.Ports{Client: first.Ports().Client + 1 + i})
		nodes = append(nodes, n)
	}
	return nodes
}

func devCommand(binary, dir string, nodes []*rig.Node) rig.Command {
	return rig.Command{Args: []string{binary, "dev", "--port", strconv.Itoa(nodes[0].Ports().Client)}, Dir: dir}
}

func startDev(t *testing.T, command rig.Command) *rig.Process {
	dev := rig.Spawn(t, "tally dev", command)
	t.Cleanup(func() {
		dev.Signal(syscall.SIGINT)
		dev.Wait()
	})
	dev.WaitLog("redis-cli")
	return dev
}

func pidOf(t *testing.T, n *rig.Node) (pid int) {
	t.Helper()
	rig.Eventually(t, "the pid of "+n.Name, func() error {
		info, err := n.Info("server")
		if pid = int(info.Int("process_id")); pid <= 0 {
			return fmt.Errorf("INFO gave %v, %w", info, err)
		}
		return nil
	})
	return pid
}

func TestDevRunsRestartsAndStopsThreeNodes(t *testing.T) {
	dir, nodes := t.TempDir(), devNodes(t)
	command := devCommand(install(t), dir, nodes)
	dev := startDev(t, command)
	for i, n := range nodes {
		expect(t, n.Dial(), fmt.Sprint(":", i+1), "INCR", "hits")
		expectMentions(t, dev.Log(), n.Addr(), strconv.Itoa(pidOf(t, n)))
	}

	leader := rig.Leader(t, nodes...)
	killed := pidOf(t, leader)
	if err := syscall.Kill(killed, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	count := len(nodes)
	for _, n := range nodes {
		if n != leader {
			count++
			expect(t, n.Dial(), fmt.Sprint(":", count), "INCR", "hits")
		}
	}
	if got := leader.Counter("hits"); got != int64(count) {
		t.Errorf("the restarted node counts %d, want %d", got, count)
	}
	dev.WaitLog(strconv.Itoa(pidOf(t, leader)))

	pids := []int{pidOf(t, nodes[0]), pidOf(t, nodes[1]), pidOf(t, nodes[2])}
	if err := syscall.Kill(-dev.PID(), syscall.SIGINT); err != nil { // Ctrl-C goes to the whole group
		t.Fatal(err)
	}
	if result := dev.Wait(); result.Code != 0 {
		t.Errorf("after Ctrl-C: %v", result)
	}
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("node %d outlived tally dev", pid)
		}
	}

	if _, err := os.Stat(filepath.Join(dir, "tally-dev")); err != nil {
		t.Error(err)
	}
	startDev(t, command)
	expect(t, nodes[2].Dial(), fmt.Sprint(":", count+1), "INCR", "hits")
}

func TestDevRefusesATakenPort(t *testing.T) {
	t.Parallel()
	dir, nodes := t.TempDir(), devNodes(t)
	occupy(t, "tcp", nodes[1].Addr())
	expectRefusalOf(t, devCommand(rig.Binary(t), dir, nodes), dir, nodes[1].Addr(), "--port")
}
