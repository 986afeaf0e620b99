package clients

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"tally/test/internal/rig"
)

// sentinelClient is what the failover test needs of a Go client.
type sentinelClient struct {
	incr func(ctx context.Context, key string) (int64, error)
	once func(ctx context.Context, id, key string) (int64, error)
	info func(ctx context.Context) (string, error)
}

var sentinelClients = map[string]func(t *testing.T, addrs []string, password string) sentinelClient{
	"go-redis": func(t *testing.T, addrs []string, password string) sentinelClient {
		db := redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: "tally", SentinelAddrs: addrs, Password: password, SentinelPassword: password,
		})
		t.Cleanup(func() { db.Close() })
		return sentinelClient{
			func(ctx context.Context, key string) (int64, error) { return db.Incr(ctx, key).Result() },
			func(ctx context.Context, id, key string) (int64, error) {
				return db.Do(ctx, "ONCE", id, "INCR", key).Int64()
			},
			func(ctx context.Context) (string, error) { return db.Info(ctx, "raft").Result() },
		}
	},
	"rueidis": func(t *testing.T, addrs []string, password string) sentinelClient {
		db := newRueidis(t, rueidis.ClientOption{
			InitAddress: addrs, Password: password, Sentinel: rueidis.SentinelOption{MasterSet: "tally", Password: password},
		})
		return sentinelClient{
			func(ctx context.Context, key string) (int64, error) {
				return db.Do(ctx, db.B().Incr().Key(key).Build()).AsInt64()
			},
			func(ctx context.Context, id, key string) (int64, error) {
				return db.Do(ctx, db.B().Arbitrary("ONCE", id, "INCR").Keys(key).Build()).AsInt64()
			},
			func(ctx context.Context) (string, error) {
				return db.Do(ctx, db.B().Info().Section("raft").Build()).ToString()
			},
		}
	},
}

func addresses(cluster *rig.Cluster) (addrs []string) {
	for _, node := range cluster.Nodes {
		addrs = append(addrs, node.Addr())
	}
	return addrs
}

// nodeNamedIn finds the node whose name follows a label in text.
func nodeNamedIn(t *testing.T, cluster *rig.Cluster, text, label string) *rig.Node {
	for _, node := range cluster.Nodes {
		if strings.Contains(text, label+node.Name) {
			return node
		}
	}
	t.Fatalf("no node is named in %q", text)
	return nil
}

// expectCounted requires rising replies, of which the last is the total.
func expectCounted(t *testing.T, cluster *rig.Cluster, key string, replies []int64) {
	rising := slices.IsSorted(replies) && len(slices.Compact(slices.Clone(replies))) == len(replies)
	if total := cluster.Leader().Counter(key); len(replies) == 0 || !rising || replies[len(replies)-1] != total {
		t.Errorf("the replies were %v and the total is %d", replies, total)
	}
}

func TestSentinelClientsOutliveTheirNode(t *testing.T) {
	cluster := rig.Start(t, 3)
	for name, connect := range sentinelClients {
		for fate, stop := range map[string]func(*rig.Node){"killed": func(n *rig.Node) { n.Kill() }, "stopped": (*rig.Node).Terminate} {
			t.Run(name+", node "+fate, func(t *testing.T) {
				cluster.Start()
				db := connect(t, addresses(cluster), "")
				before := countOn(t, db, t.Name())
				info, err := db.info(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				stop(nodeNamedIn(t, cluster, info, "raft_name:"))
				expectCounted(t, cluster, t.Name(), append(before, countOn(t, db, t.Name())...))
			})
		}
	}
	for name, script := range scripts {
		t.Run(name+", node killed", func(t *testing.T) {
			cluster.Start()
			process := rig.Spawn(t, name, script(t, append([]string{"failover", t.Name()}, addresses(cluster)...)...))
			process.WaitLog(".\n1\n")
			nodeNamedIn(t, cluster, process.Log(), "using ").Kill()
			result := process.Wait()
			if result.Code != 0 {
				t.Fatal(result)
			}
			var replies []int64
			for _, line := range regexp.MustCompile(`(?m)^\d+$`).FindAllString(result.Stdout, -1) {
				count, _ := strconv.ParseInt(line, 10, 64)
				replies = append(replies, count)
			}
			expectCounted(t, cluster, t.Name(), replies)
		})
	}
}

// countOn increments until ten calls have succeeded, and returns their replies.
func countOn(t *testing.T, db sentinelClient, key string) (replies []int64) {
	rig.Eventually(t, "the client counts", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		for len(replies) < 10 {
			count, err := db.incr(ctx, key)
			if err != nil {
				return fmt.Errorf("after %v: %w", replies, err)
			}
			replies = append(replies, count)
		}
		return nil
	})
	return replies
}

func TestSentinelClientsWithAPassword(t *testing.T) {
	const password = "a password"
	node := rig.NewNode(t, "n1", "--password", password)
	node.Client.Password = password
	node.Start()
	node.WaitReady()
	for name, connect := range sentinelClients {
		t.Run(name, func(t *testing.T) {
			expect(t, "1")(connect(t, []string{node.Addr()}, password).incr(t.Context(), name))
		})
	}
}
