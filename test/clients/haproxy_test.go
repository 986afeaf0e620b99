package clients

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"tally/test/internal/rig"
)

const haproxy = "/usr/sbin/haproxy"

// startHAProxy runs the configuration in the manual, with nothing changed but its addresses.
func startHAProxy(t *testing.T, cluster *rig.Cluster, password string) (proxy *rig.Process, addr string) {
	page, err := os.ReadFile("../../docs/clients.md")
	if err != nil {
		t.Fatal(err)
	}
	block := regexp.MustCompile("(?s)```haproxy\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("the manual gives no configuration")
	}
	addr = fmt.Sprint("127.0.0.1:", rig.ReservePorts(t).Client)
	changes := []string{"bind :6379", "bind " + addr}
	for i, node := range cluster.Nodes {
		changes = append(changes, fmt.Sprintf("tally-%d:6379", i+1), node.Addr())
	}
	config := strings.NewReplacer(changes...).Replace(string(block[1]))
	if strings.Contains(config, ":6379") {
		t.Fatalf("an address is not the test's own:\n%s", config)
	}
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return rig.Spawn(t, "haproxy", rig.Command{Args: []string{haproxy, "-db", "-f", path}, Env: []string{"TALLY_PASSWORD=" + password}}), addr
}

func TestHAProxyDropsANodeWithoutAQuorum(t *testing.T) {
	need(t, "haproxy", haproxy, "-v")
	const password = "a password"
	cluster := rig.New(t, 3, "--password", password, "--cluster-secret", "the cluster's secret")
	for _, node := range cluster.Nodes {
		node.Client.Password = password
	}
	cluster.Start()
	proxy, addr := startHAProxy(t, cluster, password)
	// expectInUse waits until six new connections in a row count, and reach just these nodes.
	expectInUse := func(nodes ...*rig.Node) {
		t.Helper()
		rig.Eventually(t, "HAProxy to use the right nodes", func() error {
			want, reached := map[string]bool{}, map[string]bool{}
			for _, node := range nodes {
				want[node.Name] = true
			}
			for range 6 {
				db := redis.NewClient(&redis.Options{Addr: addr, Password: password, MaxRetries: -1})
				info := db.InfoMap(t.Context(), "raft")
				if err := errors.Join(info.Err(), db.Incr(t.Context(), "hits").Err(), db.Close()); err != nil {
					return err
				}
				reached[info.Item("Raft", "raft_name")] = true
			}
			if !maps.Equal(reached, want) {
				return fmt.Errorf("it uses %v", reached)
			}
			return nil
		})
	}
	expectInUse(cluster.Nodes...)

	// With another secret the node runs and answers, but is cut off from its peers.
	lonely := cluster.Nodes[0]
	flags := lonely.Flags
	lonely.Kill()
	lonely.Flags = append(slices.Clone(flags), "--cluster-secret", "another cluster's secret")
	lonely.Start()
	expectReplica(t, lonely)
	expectInUse(cluster.Others(lonely)...)

	lonely.Kill()
	lonely.Flags = flags
	lonely.Start()
	expectInUse(cluster.Nodes...)

	// A node that loses its quorum while it runs fails the check by its answer.
	before := len(proxy.Log())
	for _, node := range cluster.Others(lonely) {
		node.Freeze()
	}
	expectReplica(t, lonely)
	rig.Eventually(t, "HAProxy to drop the node", func() error {
		if log := proxy.Log()[before:]; !regexp.MustCompile(`tally-1 is DOWN.*role:master`).MatchString(log) {
			return fmt.Errorf("it logged %q", log)
		}
		return nil
	})
	for _, node := range cluster.Others(lonely) {
		node.Thaw()
	}
	expectInUse(cluster.Nodes...)
}

func expectReplica(t *testing.T, node *rig.Node) {
	t.Helper()
	rig.Eventually(t, node.Name+" to answer as a replica", func() error {
		info, err := node.Info("replication")
		if err == nil && (info["role"] != "slave" || info["master_link_status"] != "down") {
			return fmt.Errorf("it says %v", info)
		}
		return err
	})
	expect(t, `"slave"`)(node.Do("ROLE").Items[0], nil)
	if addr, _ := masterNamedBy(node); addr == node.Addr() {
		t.Errorf("%s names itself as the master", node.Name)
	}
}
