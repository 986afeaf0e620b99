package resp

import (
	"fmt"
	"net"
	"strconv"

	"tally/internal/reply"
	"tally/resp/internal/sentinel"
)

var sentinelCommands = &family{"sentinel", []subcommand{
	{"get-master-addr-by-name", 3, named((*conn).masterAddr), "Gives the address of the master, which all nodes agree on."},
	{"master", 3, named((*conn).master), "Describes the master."},
	{"masters", 2, (*conn).masters, "Describes the master under each name in use."},
	{"sentinels", 3, named((*conn).sentinels), "Lists the other nodes."},
	{"replicas", 3, named((*conn).replicas), "Lists no node, since each takes writes."},
	{"slaves", 3, named((*conn).replicas), "The same as REPLICAS."},
	{"myid", 2, (*conn).sentinelID, "Gives this node's ID."},
}}

// named adapts a subcommand whose argument is a master name. Any name stands for the cluster.
func named(answer func(c *conn, name string, view clusterView)) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		if len(args[2]) > sentinel.MaxNameBytes {
			c.fail(fmt.Sprintf("ERR the limit for a master name is %d bytes", sentinel.MaxNameBytes))
			return
		}
		name := string(args[2])
		c.server.master.names.Remember(name)
		answer(c, name, c.server.viewCluster())
	}
}

func (c *conn) masterAddr(_ string, view clusterView) {
	if view.master.Down {
		c.out = c.protocol.NullArray(c.out)
		return
	}
	c.out = reply.Array(c.out, 2)
	c.bulks(hostAndPort(view.master.Addr))
}

func (c *conn) master(name string, view clusterView) {
	c.describeNode(name, view.master.Node, "master", view.master.Down,
		"role-reported", "master",
		"config-epoch", strconv.FormatUint(view.status.Term, 10),
		"num-slaves", "0",
		"num-other-sentinels", strconv.Itoa(len(view.peers)),
		"quorum", strconv.Itoa(view.status.Voters/2+1))
}

func (c *conn) masters([][]byte) {
	view, names := c.server.viewCluster(), c.server.master.names.All()
	c.out = reply.Array(c.out, len(names))
	for _, name := range names {
		c.master(name, view)
	}
}

func (c *conn) sentinels(_ string, view clusterView) {
	c.out = reply.Array(c.out, len(view.peers))
	for _, peer := range view.peers {
		c.describeNode(peer.Name, peer, "sentinel", !peer.Serving)
	}
}

// replicas lists none: clients check a replica with ROLE, and fall back on the master when there is none.
func (c *conn) replicas(string, clusterView) { c.out = reply.Array(c.out, 0) }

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
