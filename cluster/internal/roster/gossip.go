package roster

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	joinTimeout  = time.Second
	leaveTimeout = 100 * time.Millisecond
)

// GossipConfig says how a node takes part in gossip.
type GossipConfig struct {
	ProcessID string // memberlist refuses a known name at a new address, so each start has its own
	Bind      *net.TCPAddr
	Advertise net.IP // nil for the bound address, or a private one if that is every interface
	PeerAddr  func(advertised net.IP) string
	Key       []byte
	Logger    *slog.Logger
}

// Gossip finds the peer addresses of other nodes. It decides nothing about them.
type Gossip struct {
	list *memberlist.Memberlist
	log  *slog.Logger

	mu         sync.Mutex
	gossipAddr string
	peerAddr   string
	nodes      map[string]gossiped // by memberlist's name; kept by its events, as Members shares memory
	joining    map[string]bool
	failing    map[string]string // the last complaint about each address
}

type gossiped struct{ gossipAddr, peerAddr string }

// StartGossip binds the gossip port. It talks to nobody before Join.
func StartGossip(config GossipConfig) (*Gossip, error) {
	g := &Gossip{log: config.Logger, nodes: map[string]gossiped{}, joining: map[string]bool{}, failing: map[string]string{}}
	c := memberlist.DefaultLANConfig()
	c.Name, c.SecretKey, c.TCPTimeout = config.ProcessID, config.Key, joinTimeout
	c.BindAddr, c.BindPort, c.AdvertisePort = "0.0.0.0", config.Bind.Port, config.Bind.Port
	if config.Bind.IP != nil && !config.Bind.IP.IsUnspecified() {
		c.BindAddr = config.Bind.IP.String()
	}
	if config.Advertise != nil {
		c.AdvertiseAddr = config.Advertise.String()
	}
	c.DNSConfigPath = "" // leaves host names to Go's resolver
	c.Logger = slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug)
	c.Delegate, c.Events = gossipDelegate{g}, gossipDelegate{g}
	list, err := memberlist.Create(c)
	if err != nil {
		return nil, err
	}
	g.list = list
	local := list.LocalNode()
	g.mu.Lock()
	g.gossipAddr, g.peerAddr = local.Address(), config.PeerAddr(local.Addr)
	g.mu.Unlock()
	if err := list.UpdateNode(joinTimeout); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// Addrs returns the addresses at which other nodes reach this one.
func (g *Gossip) Addrs() (gossipAddr, peerAddr string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.gossipAddr, g.peerAddr
}

// PeerAddrs returns the peer addresses of the nodes that gossip takes for alive.
func (g *Gossip) PeerAddrs() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var addrs []string
	for _, node := range g.nodes {
		if node.peerAddr != "" {
			addrs = append(addrs, node.peerAddr)
		}
	}
	return addrs
}

// Join gossips with those of the addresses that it doesn't yet, and waits for them until ctx ends.
// It is called again and again, because memberlist doesn't heal a long partition by itself.
func (g *Gossip) Join(ctx context.Context, addrs []string) {
	var attempts sync.WaitGroup
	g.mu.Lock()
	known := slices.Collect(maps.Values(g.nodes))
	for _, addr := range addrs {
		if !g.joining[addr] && !slices.ContainsFunc(known, func(node gossiped) bool { return node.gossipAddr == addr }) {
			g.joining[addr] = true
			attempts.Go(func() { g.join(addr) })
		}
	}
	g.mu.Unlock()
	done := make(chan struct{})
	go func() { attempts.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (g *Gossip) join(addr string) {
	_, err := g.list.Join([]string{addr})
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.joining, addr)
	if err == nil {
		delete(g.failing, addr)
		return
	}
	// memberlist flattens its errors to text.
	cause := strings.Join(strings.Fields(err.Error()), " ")
	level, complaint := slog.LevelWarn, "a node answers but gossip with it fails; both need the same --cluster-secret"
	if strings.Contains(cause, "dial tcp") || strings.Contains(cause, "resolve") || strings.Contains(cause, "timeout") {
		level, complaint = slog.LevelDebug, "no node answers at a gossip address"
	}
	if g.failing[addr] != complaint {
		g.failing[addr] = complaint
		g.log.Log(context.Background(), level, complaint, "addr", addr, "error", cause)
	}
}

// Close leaves the gossip and frees the port.
func (g *Gossip) Close() {
	_ = g.list.Leave(leaveTimeout)
	_ = g.list.Shutdown()
}

// gossipDelegate hands memberlist the peer address as this node's metadata, and takes its events.
type gossipDelegate struct{ *Gossip }

func (d gossipDelegate) NodeMeta(int) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return []byte(d.peerAddr)
}

func (d gossipDelegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d gossipDelegate) NotifyUpdate(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.nodes[node.Name] = gossiped{node.Address(), string(node.Meta)}
}

func (d gossipDelegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.nodes, node.Name)
}

func (gossipDelegate) NotifyMsg([]byte)                {}
func (gossipDelegate) GetBroadcasts(int, int) [][]byte { return nil }
func (gossipDelegate) LocalState(bool) []byte          { return nil }
func (gossipDelegate) MergeRemoteState([]byte, bool)   {}
