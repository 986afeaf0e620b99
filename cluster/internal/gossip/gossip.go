// Package gossip finds the addresses of other nodes, through memberlist. It decides nothing about them.
package gossip

import (
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"tally/internal/network"
)

const (
	exchangeTimeout = time.Second
	leaveTimeout    = 100 * time.Millisecond
	// A node that gossip mentions is probed for this long, to learn whether it is of this cluster.
	mentionTTL  = 5 * time.Second
	maxMentions = 128
)

var (
	errStranger = errors.New("not known to be of this cluster")
	errLookUp   = errors.New("only looking")
)

// A Node is one process as gossip knows it.
type Node struct {
	ProcessID  string // memberlist refuses a known name at a new address, so each start has its own
	GossipAddr string
	PeerAddr   string // memberlist's metadata
}

func nodeOf(node *memberlist.Node) Node { return Node{node.Name, node.Address(), string(node.Meta)} }

// Config says how a node takes part in gossip.
type Config struct {
	Self     Node // its GossipAddr is an IP address and a port
	Network  network.Network
	Listener net.Listener // gossip takes both over
	Packets  net.PacketConn
	Keys     [][]byte // it encrypts with the first, and accepts any; without one, nothing is encrypted
	Logger   *slog.Logger

	MaxHandshakes int // see network.Serve
}

// Gossip is a node's part in its cluster's gossip. Clusters that share a secret would merge theirs on
// meeting, so a node is taken in, and passed on to others, only once probes have shown it to be a member.
type Gossip struct {
	config  Config
	keyring *memberlist.Keyring
	list    *memberlist.Memberlist

	mu        sync.Mutex
	trusted   []string             // process IDs
	members   map[string]Node      // by process ID; kept by events, as memberlist's own list shares memory
	mentioned map[string]time.Time // by peer address
}

// Start answers gossip. It talks to nobody before Join or LookUp.
func Start(config Config) (g *Gossip, err error) {
	g = &Gossip{config: config, members: map[string]Node{}, mentioned: map[string]time.Time{}}
	if len(config.Keys) > 0 {
		if g.keyring, err = memberlist.NewKeyring(config.Keys, config.Keys[0]); err != nil {
			return nil, err
		}
	}
	t := newTransport(config)
	c := g.settings(t)
	c.Events, c.Alive = delegate{g}, delegate{g}
	if g.list, err = memberlist.Create(c); err == nil {
		t.serve()
	}
	return g, err
}

func (g *Gossip) settings(t *transport) *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Keyring, c.TCPTimeout, c.Transport, c.Delegate = g.config.Self.ProcessID, g.keyring, exchangeTimeout, t, delegate{g}
	c.Logger = slog.NewLogLogger(g.config.Logger.Handler(), slog.LevelDebug)
	return c
}

// Trust names the processes that gossip may take in from now on.
func (g *Gossip) Trust(processIDs []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.trusted = processIDs
}

// PeerAddrs returns the peer addresses of gossip's members, and of the nodes that it has lately heard of.
func (g *Gossip) PeerAddrs() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.mentioned, func(_ string, at time.Time) bool { return time.Since(at) > mentionTTL })
	addrs := slices.Collect(maps.Keys(g.mentioned))
	for _, node := range g.members {
		addrs = append(addrs, node.PeerAddr)
	}
	return addrs
}

// Join gossips with a trusted process, unless it does already. memberlist doesn't heal a long partition by itself.
func (g *Gossip) Join(processID, gossipAddr string) {
	g.mu.Lock()
	_, joined := g.members[processID]
	g.mu.Unlock()
	if !joined {
		_, _ = g.list.Join([]string{gossipAddr}) // it is tried again, and probes go on meanwhile
	}
}

// LookUp returns the node at an IP address and port, and those that it gossips with, without joining them.
// It uses a memberlist of its own: the node's would not tell this answer from what others send unasked.
func (g *Gossip) LookUp(gossipAddr string) ([]Node, error) {
	var answer recorder
	c := g.settings(&transport{config: g.config})
	c.Merge, c.ProbeInterval, c.PushPullInterval, c.GossipInterval = &answer, 0, 0, 0
	list, err := memberlist.Create(c)
	if err != nil {
		return nil, err
	}
	defer func() { _ = list.Shutdown() }()
	if _, err := list.Join([]string{gossipAddr}); len(answer) == 0 {
		return nil, err
	}
	return answer, nil
}

type recorder []Node

func (r *recorder) NotifyMerge(nodes []*memberlist.Node) error {
	for _, node := range nodes {
		if node.State == memberlist.StateAlive || node.State == memberlist.StateSuspect {
			*r = append(*r, nodeOf(node))
		}
	}
	return errLookUp
}

// Close leaves the gossip and frees the port.
func (g *Gossip) Close() {
	_ = g.list.Leave(leaveTimeout)
	_ = g.list.Shutdown()
}

// delegate hands memberlist this node's metadata, and takes its events.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte { return []byte(d.config.Self.PeerAddr) }

func (d delegate) NotifyAlive(node *memberlist.Node) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if node.Name == d.config.Self.ProcessID || slices.Contains(d.trusted, node.Name) {
		return nil
	}
	if len(d.mentioned) < maxMentions {
		d.mentioned[string(node.Meta)] = time.Now()
	}
	return errStranger
}

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members[node.Name] = nodeOf(node)
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.members, node.Name)
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
