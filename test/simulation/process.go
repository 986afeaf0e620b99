package simulation

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"tally/cluster"
	"tally/internal/simdisk"
	"tally/resp"
	"tally/test/simulation/network"
)

// drainLimit is how long a node that stops waits for its clients.
const drainLimit = 3500 * time.Millisecond

// A process is one run of `tally serve`.
type process struct {
	sockets *network.Process
	disk    *simdisk.Disk
	join    []string
	node    atomic.Pointer[cluster.Node] // nil while it starts

	life                 context.Context // ends with a kill
	endLife              context.CancelFunc
	terminate            context.CancelFunc // asks for a graceful stop
	applied              atomic.Uint64      // its applied index when it last began to store a snapshot
	dead                 atomic.Bool
	exitErr              atomic.Pointer[error] // set before dead, if it stopped by itself
	metDamage, repairing atomic.Bool

	// What may excuse an exit. These are the director's.
	metFullDisk, metStranger bool
}

// startProcess runs a node on a machine. If wrap is not nil, it stands between the node and the network.
func startProcess(m *machine, config cluster.Config, j *journal, wrap func(*network.Process) cluster.Network) {
	p := &process{sockets: m.host.Load().Start(), disk: m.disk, join: config.Join}
	p.life, p.endLife = context.WithCancel(context.Background())
	signal, terminate := context.WithCancel(p.life)
	p.terminate = terminate
	config.Logger = slog.New(nodeLog{journal: j, name: m.name, muted: &p.dead})
	if config.Host.Network = p.sockets; wrap != nil {
		config.Host.Network = wrap(p.sockets)
	}
	p.metDamage.Store(m.damaged())
	m.process.Store(p)
	go func() {
		if err := p.serveAndRepair(signal, m, config); err != nil && signal.Err() == nil {
			p.exitErr.Store(&err)
		}
		p.kill(false)
	}()
}

func (p *process) serve(signal context.Context, config cluster.Config) error {
	listener, err := p.sockets.Listen(config.ClientAddr)
	if err != nil {
		return err
	}
	defer listener.Close()
	node, err := cluster.StartContext(signal, config)
	if err != nil {
		return err
	}
	defer node.Close()
	p.node.Store(node)
	server := resp.NewServer(resp.Config{Backend: backend{node}, Replica: node, Logger: config.Logger})
	go func() { _ = server.Serve(listener) }()
	select {
	case <-signal.Done():
		if !p.dead.Load() {
			node.HandOver()
		}
	case err = <-node.Failed():
		p.node.Store(nil)
		_ = node.Close()
	}
	drain, cancel := context.WithTimeout(p.life, drainLimit)
	defer cancel()
	_ = server.Shutdown(drain)
	p.node.Store(nil)
	return err
}

// kill cuts the process off from its network and disk, so that nothing it does while closing has any effect.
func (p *process) kill(losePower bool) (wasAlive bool) {
	if p.dead.Swap(true) {
		return false
	}
	if losePower {
		p.sockets.PowerOff()
		p.disk.LosePower()
	} else {
		p.sockets.Kill()
		p.disk.KillProcess()
	}
	p.endLife()
	return true
}

// backend is a node as the front end sees it. The workload asks for nothing that needs more of its status.
type backend struct{ *cluster.Node }

func (b backend) Status() resp.Status {
	status := b.Node.Status()
	return resp.Status{Name: status.Name, ID: status.ID, Role: status.Role, Serving: status.Serving, ClientAddr: status.ClientAddr, State: status.State}
}
