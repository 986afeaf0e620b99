package simulation

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"tally/cluster"
	"tally/internal/client"
	"tally/internal/simdisk"
	"tally/test/internal/requests"
	"tally/test/simulation/network"
	"tally/test/simulation/scenario"
)

const (
	dataDir = "data"

	clientPort = 6379
	peerPort   = 7379
	gossipPort = 7946

	clientTimeout     = 4 * time.Second
	minFreeDiskBytes  = 512 << 10
	diskHeadroomBytes = 256 << 10
	// memtableBytes is more than a run writes while its disk hangs. Time would stand still if a write waited for a flush.
	memtableBytes = 1 << 20
)

// A machine is a disk, a clock and an address, on which one node's processes run in turn.
type machine struct {
	name    string
	index   int
	clients *network.Process
	disk    *simdisk.Disk
	relays  [scenario.MaxNodes]*requests.Relay // to each machine

	host      atomic.Pointer[network.Host]
	process   atomic.Pointer[process] // the latest; nil once its exit has been judged
	condition atomic.Pointer[condition]
	servedAt  atomic.Int64 // when the latest probe that succeeded was sent, in Unix nanoseconds
	mayBeNew  atomic.Bool  // a repair has begun, and no running node has been seen since

	// The rest is the director's.
	inUse           bool
	bootstrapExpect int
	restartAt       time.Time
	status          cluster.Status // the latest, of any process on the present disk
	observed        *process       // which gave it
	failedSince     time.Time      // since when it surely can't acknowledge entries; zero if it may
	isolatedSince   time.Time
}

func (w *world) newMachine(name string, host *network.Host) *machine {
	m := &machine{name: name, clients: w.clients, disk: simdisk.New(w.random.Uint64())}
	m.host.Store(host)
	m.condition.Store(new(condition))
	m.disk.SetHook(m.beforeDiskOp)
	for i := range m.relays {
		m.relays[i] = requests.NewRelay()
	}
	return m
}

func (m *machine) String() string { return m.name }

func (m *machine) alive() bool {
	p := m.process.Load()
	return p != nil && !p.dead.Load()
}

// running reports whether the process is alive and has finished starting.
func (m *machine) running() bool { return m.alive() && m.node() != nil }

func (m *machine) node() *cluster.Node { return m.process.Load().node.Load() }

// kill reports whether there was a process to kill.
func (m *machine) kill(losePower bool) bool {
	if p := m.process.Load(); p != nil && p.kill(losePower) {
		return true
	} else if losePower {
		m.disk.LosePower()
	}
	return false
}

func (m *machine) wallMs() int64 {
	c := m.condition.Load()
	c.clockFaults.strike()
	return time.Now().Add(c.clockOffset).UnixMilli()
}

// Connect makes a machine a workload.Node.
func (m *machine) Connect() (*client.Conn, error) {
	if !m.alive() {
		return nil, errors.New(m.name + " is down")
	}
	return client.Dial(context.Background(), m.host.Load().Addr(clientPort), client.Options{
		Timeout: clientTimeout,
		Dial:    func(ctx context.Context, _, addr string) (net.Conn, error) { return m.clients.Dial(ctx, addr) },
	})
}

// config is that of a node on the machine, but for its network and its log.
func (m *machine) config(s scenario.Scenario) cluster.Config {
	host := m.host.Load()
	config := cluster.Config{
		DataDir: dataDir, Name: m.name, Version: "simulated", BootstrapExpect: m.bootstrapExpect, MinFreeDiskBytes: minFreeDiskBytes,
		PeerListen: host.Addr(peerPort), GossipListen: host.Addr(gossipPort), ClientAddr: host.Addr(clientPort),
		Host: cluster.Host{Disk: m.disk.Attach(), WallMs: m.wallMs},
		Sizes: cluster.Sizes{
			SnapshotAfterBytes: s.SnapshotAfterBytes, AppendBytes: s.AppendBytes, PieceBytes: s.PieceBytes,
			SegmentBytes: s.SegmentBytes, TrailingEntries: s.TrailingEntries, DiskHeadroomBytes: diskHeadroomBytes, MemtableBytes: memtableBytes,
		},
	}
	if s.ClusterName != "none" {
		config.ClusterName = s.ClusterName
	}
	return config
}
