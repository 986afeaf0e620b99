package rig

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"tally/internal/client"
	"tally/test/internal/requests"
)

// Node is one `tally serve` across its restarts. Its fields are read at each
// Start. Host and Client must not change while other goroutines use the node.
type Node struct {
	// Process is the current or last run, and nil before the first.
	*Process

	Name    string
	DataDir string
	Host    string         // where all four listeners bind
	Seeds   []*Node        // --join names their gossip addresses
	Expect  int            // --bootstrap-expect, if not 0
	Flags   []string       // come last, so they override the rig's own
	Env     []string       // NAME=value
	Prefix  []string       // a command that execs the node, such as `ip netns exec a`
	Binary  string         // empty: Binary(t)
	Client  client.Options // how the test connects; its Dial also carries HTTP

	// Listen opens a port on the node's host, for a relay.
	Listen func(network, addr string) (net.Listener, error)

	t     testing.TB
	relay *requests.Relay
	ports atomic.Pointer[Ports]
}

// NewNode returns a node that is not running yet. As it stands, it would be a
// cluster of one on loopback.
func NewNode(t testing.TB, name string, flags ...string) *Node {
	t.Helper()
	n := &Node{
		t:       t,
		Name:    name,
		DataDir: filepath.Join(t.TempDir(), name),
		Host:    loopback,
		Flags:   slices.Clone(flags),
		Client:  client.Options{Timeout: Patience},
		Listen:  net.Listen,
	}
	n.MovePorts()
	return n
}

// StartNode starts a cluster of one and waits until it serves.
func StartNode(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := NewNode(t, "n1", flags...)
	n.Start()
	n.WaitReady()
	return n
}

// MovePorts gives the node other ports for its next Start.
func (n *Node) MovePorts() {
	n.t.Helper()
	n.SetPorts(ReservePorts(n.t))
}

// SetPorts gives the node these ports for its next Start.
func (n *Node) SetPorts(ports Ports) { n.ports.Store(&ports) }

// Ports returns the node's ports.
func (n *Node) Ports() Ports { return *n.ports.Load() }

// Addr returns the address for clients.
func (n *Node) Addr() string { return hostPort(n.Host, n.Ports().Client) }

// PeerAddr returns the address for Raft and forwarding.
func (n *Node) PeerAddr() string { return hostPort(n.Host, n.Ports().Peer) }

// GossipAddr returns the address that others join.
func (n *Node) GossipAddr() string { return hostPort(n.Host, n.Ports().Gossip) }

// HTTPAddr returns the address of the metrics and health pages.
func (n *Node) HTTPAddr() string { return hostPort(n.Host, n.Ports().HTTP) }

// Command returns what Start would run.
func (n *Node) Command() Command {
	n.t.Helper()
	args := append(n.program(), "serve", "--name", n.Name, "--data", n.DataDir, "--listen", n.Addr(),
		"--peer-listen", n.PeerAddr(), "--gossip-listen", n.GossipAddr(), "--http-listen", n.HTTPAddr())
	if n.relay != nil {
		args = append(args, "--peer-listen", hostPort(behindRelay, n.Ports().Peer), "--advertise", n.Host)
	}
	var seeds []string
	for _, seed := range n.Seeds {
		seeds = append(seeds, seed.GossipAddr())
	}
	if len(seeds) > 0 {
		args = append(args, "--join", strings.Join(seeds, ","))
	}
	if n.Expect > 0 {
		args = append(args, "--bootstrap-expect", strconv.Itoa(n.Expect))
	}
	return Command{Args: append(args, n.Flags...), Env: n.Env}
}

func (n *Node) program() []string {
	n.t.Helper()
	binary := n.Binary
	if binary == "" {
		binary = Binary(n.t)
	}
	return append(slices.Clone(n.Prefix), binary)
}

// Start starts the process and does not wait for it to serve.
func (n *Node) Start() {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s already runs", n.Name)
	}
	command := n.Command()
	if n.relay == nil {
		n.Process = Spawn(n.t, n.Name, command)
		return
	}
	listener := n.listenForPeers()
	n.Process = Spawn(n.t, n.Name, command)
	n.relayPeers(listener)
}

// Running reports whether the node was started and has not ended.
func (n *Node) Running() bool { return n.Process != nil && n.Process.Running() }

// Terminate sends SIGTERM and requires the node to exit with status 0.
func (n *Node) Terminate() {
	n.t.Helper()
	n.Signal(syscall.SIGTERM)
	if result := n.Wait(); result.Code != 0 {
		n.t.Fatalf("%s exited with status %d on SIGTERM", n.Name, result.Code)
	}
}

// Freeze stops the process as a long pause would: its sockets stay open. It
// returns once the process has stopped.
func (n *Node) Freeze() {
	n.t.Helper()
	n.Signal(syscall.SIGSTOP)
	Eventually(n.t, n.Name+" to stop", func() error {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", n.PID())) // none without procfs
		for _, thread := range threads {
			if status, err := os.ReadFile(thread); err == nil && !strings.Contains(string(status), "State:\tT") {
				return fmt.Errorf("%s is not stopped", thread)
			}
		}
		return nil
	})
}

// Thaw lets a frozen process go on.
func (n *Node) Thaw() { n.Signal(syscall.SIGCONT) }

// DiskBytes adds up the files in the data directory.
func (n *Node) DiskBytes() (total int64) {
	// Errors are files that the node deleted during the walk.
	_ = filepath.Walk(n.DataDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}

// Wipe empties the data directory of a node that is down, like a new volume.
func (n *Node) Wipe() {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s must be down to be wiped", n.Name)
	}
	entries, err := os.ReadDir(n.DataDir)
	if err != nil {
		n.t.Fatal(err)
	}
	for _, entry := range entries {
		if err := os.RemoveAll(filepath.Join(n.DataDir, entry.Name())); err != nil {
			n.t.Fatal(err)
		}
	}
}

// Restart kills the node if it runs, starts it and waits until it serves.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Running() {
		n.Kill()
	}
	n.Start()
	n.WaitReady()
}

// CLI runs an operator's command against this node, behind its Prefix.
func (n *Node) CLI(args ...string) Result {
	n.t.Helper()
	return Run(n.t, Command{Args: slices.Concat(n.program(), args, []string{"--addr", n.Addr()})})
}

// MustCLI is CLI for a command that has to succeed. It returns the output.
func (n *Node) MustCLI(args ...string) string {
	n.t.Helper()
	result := n.CLI(args...)
	if result.Code != 0 {
		n.t.Fatalf("tally %s through %s: %v", strings.Join(args, " "), n.Name, result)
	}
	return result.Stdout
}
