//go:build linux

package faults

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tally/test/faults/network"
	"tally/test/internal/faultfs"
	"tally/test/internal/history"
	"tally/test/internal/requests"
	"tally/test/internal/rig"
	"tally/test/internal/workload"
)

const (
	// recoveryLimit is how long after the faults end every node must serve again.
	recoveryLimit = 30 * time.Second
	clientTimeout = 10 * time.Second
	pollInterval  = 10 * time.Millisecond
	gossipPort    = 7946
)

// A machine is a node with the disk that it runs on.
type machine struct {
	*rig.Node
	index  int
	disk   *faultfs.FS
	excuse string // with which its process may stop, having met a bad disk
}

// A world is one cluster under load, and the means to harm it.
type world struct {
	t        *testing.T
	random   *rand.Rand
	cluster  *rig.Cluster
	machines []*machine
	leader   *machine         // as of the start of this step
	network  *network.Network // nil without the right to make one
	relay    *requests.Relay  // nil if the nodes have a secret, which hides their requests
	load     *workload.Workload

	injected        map[string]int // by name
	slowestRecovery time.Duration
	findings        []history.Finding
	journal         strings.Builder
	processes       map[string]*rig.Process // by the name of its log file
}

func newWorld(t *testing.T, binary string, seed uint64, size int, secret bool) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), injected: map[string]int{}, processes: map[string]*rig.Process{}}
	var err error
	if w.network, err = network.New(size); err != nil {
		t.Logf("network faults are skipped: %v", err)
	} else {
		t.Cleanup(w.network.Close)
	}
	w.cluster = rig.New(t, size, "--log-level", *logLevel)
	if secret {
		for _, node := range w.cluster.Nodes {
			node.Flags = append(node.Flags, "--cluster-secret", "the secret of a cluster under test")
		}
	} else {
		w.relay = w.cluster.Relayed()
	}
	for i, node := range w.cluster.Nodes {
		m := &machine{Node: node, index: i}
		rig.WithoutSpawning(func() { m.disk = faultfs.Mount(t) })
		m.Binary, m.DataDir, m.Client.Timeout = binary, filepath.Join(m.disk.Path(), "data"), clientTimeout
		if w.network != nil {
			host := w.network.Hosts[i]
			m.Host, m.Prefix, m.Client.Dial, m.Listen = host.IP, host.Prefix(), host.Dial, host.Listen
			m.SetPorts(rig.Ports{Client: 6379, Peer: 7379, Gossip: gossipPort, HTTP: 8379})
		}
		w.machines = append(w.machines, m)
	}
	w.load = workload.Start(seed, w.cluster.Nodes, workload.Pace{ClientsPerNode: 3, MaxPause: 20 * time.Millisecond})
	return w
}

func (w *world) close() {
	w.cluster.Kill()
	w.load.Stop()
}

func (w *world) note(format string, args ...any) {
	fmt.Fprintf(&w.journal, "%s %9.4f %s\n", time.Now().Format("15:04:05.000"), w.load.History.Now().Seconds(), fmt.Sprintf(format, args...))
}

// count records that a fault has struck.
func (w *world) count(fault string, targets ...*machine) {
	w.injected[fault]++
	var names []string
	for _, m := range targets {
		names = append(names, m.Name)
	}
	w.note("%s %v", fault, names)
}

// pick returns that many machines in random order. Half the time the leader comes first.
func (w *world) pick(count int) []*machine {
	order := slices.Clone(w.machines)
	w.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	if at := slices.Index(order, w.leader); w.random.IntN(2) == 0 && at > 0 {
		order[0], order[at] = order[at], order[0]
	}
	return order[:count]
}

func (w *world) victim() *machine { return w.pick(1)[0] }

// linger lets a fault last for a random time. That is part of the schedule, not a wait for anything.
func (w *world) linger(least, most time.Duration) {
	time.Sleep(least + time.Duration(w.random.Int64N(int64(most-least))))
}

// start starts those that are down. One that has exited by itself must have had a reason.
func (w *world) start(machines ...*machine) {
	for _, m := range machines {
		if m.Running() {
			continue
		}
		if m.Process != nil {
			if result := m.Wait(); result.Code != -1 && m.excuse == "" || strings.Contains(result.Stderr, "goroutine ") {
				w.t.Fatalf("%s stopped without cause, or with a stack trace: %v", m.Name, result)
			} else if result.Code != -1 {
				w.expectStop(result, m.excuse)
			}
		}
		m.excuse = ""
		m.Start()
		log := fmt.Sprintf("%03d-%s.log", len(w.processes), m.Name)
		w.processes[log] = m.Process
		w.note("started %s", log)
	}
}

// await polls check for up to limit, and meanwhile restarts nodes as a supervisor would.
func (w *world) await(limit time.Duration, check func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(pollInterval) {
		w.start(w.machines...)
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// mustCLI repeats an operator's command until it succeeds.
func (w *world) mustCLI(through *machine, args ...string) {
	must(w.t, w.await(recoveryLimit, func() error {
		if result := through.CLI(args...); result.Code != 0 {
			return fmt.Errorf("tally %s: %v", strings.Join(args, " "), result)
		}
		return nil
	}))
}

// awaitFile waits until a data directory holds a file that matches the pattern.
func (w *world) awaitFile(m *machine, pattern string) {
	must(w.t, w.await(recoveryLimit, func() error {
		if found, _ := filepath.Glob(filepath.Join(m.DataDir, pattern)); len(found) == 0 {
			return fmt.Errorf("%s has no %s", m.Name, pattern)
		}
		return nil
	}))
}

// awaitService requires that every node's clients are served again.
func (w *world) awaitService() {
	began := time.Now()
	var before []int64
	for _, m := range w.machines {
		before = append(before, w.load.Served(m.Node))
	}
	err := w.await(recoveryLimit, func() error {
		for i, m := range w.machines {
			if w.load.Served(m.Node) < before[i]+10 {
				return errors.New(m.Name + " does not serve")
			}
		}
		leader, err := rig.FindLeader(w.cluster.Nodes...)
		if err == nil {
			w.leader = w.machines[slices.Index(w.cluster.Nodes, leader)]
		}
		return err
	})
	if err != nil {
		w.t.Fatalf("no recovery %v after the faults ended: %v", recoveryLimit, err)
	}
	w.slowestRecovery = max(w.slowestRecovery, time.Since(began))
	w.note("all serve after %v, and %s leads", time.Since(began).Round(time.Millisecond), w.leader.Name)
}

// verify waits until all members vote and answer `tally verify`, and fails if they differ.
func (w *world) verify() {
	const membersDiffer = 6
	err := w.await(2*recoveryLimit, func() error {
		result := w.machines[0].CLI("verify", "--timeout", "3s")
		if result.Code == membersDiffer {
			w.t.Fatalf("tally verify: %v", result)
		} else if result.Code != 0 {
			return errors.New(result.String())
		}
		for _, m := range w.machines {
			if info, err := m.Info("raft"); info.Int("raft_voters") != int64(len(w.machines)) {
				return errors.Join(err, fmt.Errorf("%s counts %s voters", m.Name, info["raft_voters"]))
			}
		}
		return nil
	})
	if err != nil {
		w.t.Fatalf("the cluster did not become whole: %v", err)
	}
}

// saveLogs writes the schedule as it was carried out, and the output of every process.
func (w *world) saveLogs(dir string) {
	must(w.t, os.WriteFile(filepath.Join(dir, "schedule.txt"), []byte(w.journal.String()), 0o644))
	for name, process := range w.processes {
		must(w.t, os.WriteFile(filepath.Join(dir, name), []byte(process.Log()), 0o644))
	}
}
