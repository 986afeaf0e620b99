package resp

import (
	"strconv"
	"time"

	"tally/internal/reply"
)

// Every node takes writes, so each says that it is a master. One that is cut off says instead that it is a replica
// whose link is down, which is what load balancers and Sentinel clients look for.

// replicaOf is the address that a node that is cut off gives for its master.
func (v *clusterView) replicaOf() (host string, port int) {
	if v.master.ID == v.status.ID {
		return "?", 0
	}
	host, portText := hostAndPort(v.master.Addr)
	port, _ = strconv.Atoi(portText)
	return host, port
}

func (c *conn) role([][]byte) {
	view := c.server.viewCluster()
	if !view.cutOff {
		c.out = reply.BulkString(reply.Array(c.out, 3), "master")
		c.out = reply.Array(reply.Int(c.out, int64(view.status.AppliedIndex)), 0)
		return
	}
	host, port := view.replicaOf()
	c.out = reply.Array(c.out, 5)
	c.bulks("slave", host)
	c.out = reply.BulkString(reply.Int(c.out, int64(port)), "connect")
	c.out = reply.Int(c.out, -1) // Redis's offset while the link is down
}

func (c *conn) helloRole() string {
	if c.server.isCutOff(c.server.config.Backend.Status()) {
		return "replica"
	}
	return "master"
}

func (s *Server) isCutOff(status Status) bool {
	return status.WithoutQuorumFor >= s.config.RequestTimeout
}

func (r *report) replication() {
	if r.cutOff {
		host, port := r.replicaOf()
		r.field("role", "slave")
		r.field("master_host", host)
		r.number("master_port", port)
		r.field("master_link_status", "down")
		r.number("master_last_io_seconds_ago", -1)
		r.number("master_sync_in_progress", 0)
		r.total("slave_repl_offset", r.status.AppliedIndex)
		r.number("master_link_down_since_seconds", int(r.status.WithoutQuorumFor/time.Second))
	} else {
		r.field("role", "master")
	}
	r.number("connected_slaves", 0)
	r.total("master_repl_offset", r.status.AppliedIndex)
}
