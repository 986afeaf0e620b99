package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	maxNameBytes = 128
	maxHostBytes = 253
	maxFounders  = 9
)

// Config describes a node. Errors about it name the flags of `tally serve`.
type Config struct {
	DataDir string
	Name    string // for people; a node's identity is in its data directory

	PeerListen   string
	GossipListen string
	Advertise    string // the host at which other nodes reach this one; by default where it listens
	// ClientAddr is where clients should dial this node. An unspecified host becomes the advertised one.
	ClientAddr string

	Join            []string // gossip addresses of other nodes
	BootstrapExpect int      // bootstrap a cluster once exactly this many new nodes see each other
	ClusterName     string   // nodes with different names refuse each other; an empty one agrees with any
	Secret          string   // authenticates and encrypts all traffic between nodes; needed beyond loopback
	SecondSecret    string   // accepted from other nodes beside Secret, and never used toward them

	MaxMemoryBytes   uint64 // while this node leads, growing writes are refused past it; 0 for no limit
	MinFreeDiskBytes uint64 // the least disk reserve; the node keeps more if its next snapshot needs more
	MaxHandshakes    int    // unfinished ones, on the peer port and again on the gossip port; 64 if zero

	Backups BackupPlan

	Host  Host
	Sizes Sizes

	Version string
	Logger  *slog.Logger          // slog.Default() if nil
	Metrics prometheus.Registerer // none if nil
}

// Check reports what is wrong with the configuration, without binding or writing anything.
func (c Config) Check() error {
	switch {
	case c.Name == "" || !isName(c.Name):
		return fmt.Errorf("--name must be 1 to %d bytes of text without control characters", maxNameBytes)
	case !isName(c.ClusterName):
		return fmt.Errorf("--cluster-name must be at most %d bytes of text without control characters", maxNameBytes)
	case c.BootstrapExpect < 0 || c.BootstrapExpect > maxFounders:
		return fmt.Errorf("--bootstrap-expect must be from 1 to %d; most clusters have 3", maxFounders)
	case c.SecondSecret != "" && c.Secret == "":
		return errors.New("--second-cluster-secret needs --cluster-secret")
	case c.MaxHandshakes < 0:
		return errors.New("MaxHandshakes must not be negative")
	case len(c.Advertise) > maxHostBytes || strings.Contains(c.Advertise, ":") && net.ParseIP(c.Advertise) == nil:
		return errors.New("--advertise takes a host name or an IP address, without a port")
	case c.ClientAddr != "" && !isHostPort(c.ClientAddr):
		return fmt.Errorf("--advertise-client %q is not HOST:PORT", c.ClientAddr)
	}
	for _, addr := range c.Join {
		if !isHostPort(addr) {
			return fmt.Errorf("--join %q is not HOST:PORT; give the other nodes' gossip addresses, such as node1:7946", addr)
		}
	}
	if err := checkBackups(c.Backups); err != nil {
		return err
	}
	if err := c.checkListener("--peer-listen", c.PeerListen); err != nil {
		return err
	}
	return c.checkListener("--gossip-listen", c.GossipListen)
}

func (c Config) checkListener(flag, listen string) error {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	switch {
	case err != nil || listen == "":
		return fmt.Errorf("%s %q is not a HOST:PORT of this machine", flag, listen)
	case !addr.IP.IsLoopback() && c.Secret == "":
		return fmt.Errorf("%s %s is beyond loopback; give every node the same --cluster-secret", flag, listen)
	}
	return nil
}

func isName(name string) bool {
	return len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func isHostPort(addr string) bool {
	host, port, err := net.SplitHostPort(addr)
	number, _ := strconv.ParseUint(port, 10, 32)
	return err == nil && len(host) <= maxHostBytes && number > 0 && number < 1<<16
}
