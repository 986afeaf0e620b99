package resp

import (
	"fmt"
	"net"
	"strconv"
	"time"

	"tally/internal/reply"
	"tally/resp/internal/sentinel"
)

const steeringInterval = 100 * time.Millisecond

var sentinelCommands = &family{"sentinel", []subcommand{
	{"get-master-addr-by-name", 3, named((*conn).masterAddr), "Gives the address of a node that can serve."},
	{"master", 3, named((*conn).master), "Describes that node."},
	{"masters", 2, (*conn).masters, "Describes that node under each name in use."},
	{"sentinels", 3, named((*conn).sentinels), "Lists the other nodes."},
	{"replicas", 3, named((*conn).replicas), "Lists no node, since each is a master."},
	{"slaves", 3, named((*conn).replicas), "The same as REPLICAS."},
	{"myid", 2, (*conn).sentinelID, "Gives this node's ID."},
}}

// A survey is what this node tells clients about the cluster at one moment.
type survey struct {
	master sentinel.Choice
	peers  []sentinel.Node
	status Status
}

// steer keeps the choice of master current until the server shuts down.
func (s *Server) steer() {
	for !s.isDraining() {
		s.locateMaster()
		s.sleep(steeringInterval)
	}
}

// locateMaster chooses the node that clients should use, and wakes the subscribers if that is news.
func (s *Server) locateMaster() survey {
	found := survey{status: s.config.Backend.Status()}
	for _, peer := range found.status.Peers {
		if peer.ClientAddr != "" {
			found.peers = append(found.peers, sentinel.Node{ID: peer.ID, Name: peer.Name, Addr: peer.ClientAddr, Serving: peer.Serving})
		}
	}
	self := sentinel.Node{ID: found.status.ID, Name: found.status.Name, Addr: found.status.ClientAddr, Serving: found.status.Serving}
	var changed bool
	if found.master, changed = s.guide.Update(time.Now(), self, found.peers); changed {
		for _, c := range s.connections() {
			if c.subscribed.Load() {
				c.wake()
			}
		}
	}
	return found
}

// named adapts a subcommand whose argument is a master name. Any name stands for the cluster.
func named(answer func(c *conn, name string, found survey)) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		if len(args[2]) > sentinel.MaxNameBytes {
			c.fail(fmt.Sprintf("ERR the limit for a master name is %d bytes", sentinel.MaxNameBytes))
			return
		}
		name := string(args[2])
		c.server.guide.Remember(name)
		answer(c, name, c.server.locateMaster())
	}
}

func (c *conn) masterAddr(_ string, found survey) {
	if found.master.Down {
		c.out = c.protocol.NullArray(c.out)
		return
	}
	c.out = reply.Array(c.out, 2)
	c.bulks(hostAndPort(found.master.Addr))
}

func (c *conn) master(name string, found survey) {
	c.describeNode(name, found.master.Node, "master", found.master.Down,
		"role-reported", "master",
		"config-epoch", strconv.FormatUint(found.status.Term, 10),
		"num-slaves", "0",
		"num-other-sentinels", strconv.Itoa(len(found.peers)),
		"quorum", strconv.Itoa(found.status.Voters/2+1))
}

func (c *conn) masters([][]byte) {
	found, names := c.server.locateMaster(), c.server.guide.Names()
	c.out = reply.Array(c.out, len(names))
	for _, name := range names {
		c.master(name, found)
	}
}

func (c *conn) sentinels(_ string, found survey) {
	c.out = reply.Array(c.out, len(found.peers))
	for _, peer := range found.peers {
		c.describeNode(peer.Name, peer, "sentinel", !peer.Serving)
	}
}

// replicas lists none: clients check a replica with ROLE, and fall back on the master when there is none.
func (c *conn) replicas(string, survey) { c.out = reply.Array(c.out, 0) }

func (c *conn) sentinelID([][]byte) { c.bulks(c.server.config.Backend.Status().ID) }

func (c *conn) describeNode(name string, node sentinel.Node, flags string, down bool, more ...string) {
	if down {
		flags = "s_down," + flags
	}
	host, port := hostAndPort(node.Addr)
	c.pairs(append([]string{"name", name, "ip", host, "port", port, "runid", node.ID, "flags", flags}, more...))
}

// pairs appends a map of strings, given its keys and values in turn.
func (c *conn) pairs(texts []string) {
	c.out = c.protocol.Map(c.out, len(texts)/2)
	c.bulks(texts...)
}

func hostAndPort(addr string) (host, port string) {
	host, port, _ = net.SplitHostPort(addr)
	return host, port
}
