package rig

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"tally/test/internal/requests"
)

// Cluster is a set of nodes named n1, n2 and so on.
type Cluster struct {
	Nodes []*Node

	t     testing.TB
	flags []string
	named int
	relay *requests.Relay
}

// New returns founders that are not running yet, so that a test can change
// their fields. Each gets flags and joins all the others.
func New(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, flags: flags}
	for range size {
		c.Add().Expect = size
	}
	for _, n := range c.Nodes {
		n.Seeds = c.Others(n)
	}
	return c
}

// Start founds a cluster and waits until every node serves.
func Start(t testing.TB, size int, flags ...string) *Cluster {
	t.Helper()
	c := New(t, size, flags...)
	c.Start()
	return c
}

// Add returns a further node, not running yet, that joins the present ones.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	c.named++
	n := NewNode(c.t, fmt.Sprint("n", c.named), c.flags...)
	n.Seeds, n.relay = slices.Clone(c.Nodes), c.relay
	if len(c.Nodes) > 0 {
		n.Client = c.Nodes[0].Client
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Forget takes a node off the list, as after its removal from the cluster.
func (c *Cluster) Forget(n *Node) { c.Nodes = c.Others(n) }

// Start starts the nodes that are down and waits until all serve.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	c.WaitReady()
}

// WaitReady waits until every running node serves.
func (c *Cluster) WaitReady() {
	c.t.Helper()
	for _, n := range c.Running() {
		n.WaitReady()
	}
}

// Kill ends all nodes at once with SIGKILL.
func (c *Cluster) Kill() {
	running := c.Running()
	for _, n := range running {
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range running {
		n.Kill()
	}
}

// Running returns the nodes whose process exists.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() })
}

// Others returns all nodes but the given ones.
func (c *Cluster) Others(except ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(except, n) })
}

// Leader waits until a running node leads, and returns it.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	return Leader(c.t, c.Running()...)
}

// Follower waits for a leader and returns another running node.
func (c *Cluster) Follower() *Node {
	c.t.Helper()
	leader := c.Leader()
	for _, n := range c.Running() {
		if n != leader {
			return n
		}
	}
	c.t.Fatal("only the leader runs")
	return nil
}

// WaitVoters waits until every running node counts that many voters.
func (c *Cluster) WaitVoters(voters int) {
	c.t.Helper()
	for _, n := range c.Running() {
		Eventually(c.t, fmt.Sprintf("%s to count %d voters", n.Name, voters), func() error {
			info, err := n.Info("raft")
			if err == nil && info.Int("raft_voters") != int64(voters) {
				return fmt.Errorf("it counts %s", info["raft_voters"])
			}
			return err
		})
	}
}

// Leader waits until one of nodes leads in the highest term that any of them
// reports. Leave frozen nodes out: each poll would wait for them.
func Leader(t testing.TB, nodes ...*Node) *Node {
	t.Helper()
	var leader *Node
	Eventually(t, "a leader", func() (err error) {
		leader, err = FindLeader(nodes...)
		return err
	})
	return leader
}

// FindLeader asks each node once. Any goroutine may call it.
func FindLeader(nodes ...*Node) (*Node, error) {
	infos := make([]Info, len(nodes))
	var asking sync.WaitGroup
	for i, n := range nodes {
		asking.Go(func() { infos[i], _ = n.Info("raft") }) // one that doesn't answer doesn't lead
	}
	asking.Wait()
	var term int64
	for _, info := range infos {
		term = max(term, info.Int("raft_term"))
	}
	for i, info := range infos {
		if info["raft_role"] == "leader" && info.Int("raft_term") == term {
			return nodes[i], nil
		}
	}
	return nil, fmt.Errorf("none leads: %v", infos)
}
