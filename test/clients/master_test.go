package clients

import (
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"tally/test/internal/rig"
)

func masterNamedBy(node *rig.Node) (addr string, err error) {
	reply, err := node.Try("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "tally")
	if err == nil && len(reply.Items) != 2 {
		err = fmt.Errorf("%s names no master", node.Name)
	}
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(reply.Items[0].Text, reply.Items[1].Text), nil
}

// named polls each node once, and wants them all to name master.
func named(master *rig.Node, nodes ...*rig.Node) error {
	for _, node := range nodes {
		if addr, err := masterNamedBy(node); addr != master.Addr() {
			return fmt.Errorf("%s names %q (error: %v), not %s at %s", node.Name, addr, err, master.Name, master.Addr()) //nolint:errorlint // err may be nil
		}
	}
	return nil
}

// agreedMaster waits until all running nodes name the same one of them.
func agreedMaster(t *testing.T, cluster *rig.Cluster) (master *rig.Node) {
	t.Helper()
	rig.Eventually(t, "one master", func() (err error) {
		for _, master = range cluster.Running() {
			if err = named(master, cluster.Running()...); err == nil {
				break
			}
		}
		return err
	})
	return master
}

// listen gives what a node publishes under the name tally, each as its channel and its message.
func listen(t *testing.T, node *rig.Node) <-chan string {
	subscription := goRedis(t, &redis.Options{Addr: node.Addr()}).PSubscribe(t.Context(), "*")
	t.Cleanup(func() { subscription.Close() })
	if _, err := subscription.Receive(t.Context()); err != nil {
		t.Fatal(err)
	}
	heard := make(chan string, 100)
	go func() {
		for message := range subscription.Channel() {
			if strings.Contains(message.Payload, "tally ") {
				heard <- message.Channel + " " + message.Payload
			}
		}
	}()
	return heard
}

func spaced(node *rig.Node) string { return node.Host + " " + port(node) }

func TestEveryPollNamesOneMasterWhoeverLeads(t *testing.T) {
	cluster := rig.Start(t, 3)
	master := agreedMaster(t, cluster)
	var heard []<-chan string
	for _, node := range cluster.Nodes {
		heard = append(heard, listen(t, node))
	}
	stop, polled := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			err := named(master, cluster.Nodes...)
			select {
			case <-stop:
			case <-time.After(10 * time.Millisecond):
				if err == nil {
					continue
				}
			}
			polled <- err
			return
		}
	}()
	for _, heir := range cluster.Others(cluster.Leader()) {
		rig.Eventually(t, heir.Name+" to lead", func() error {
			if result := heir.CLI("leader", "transfer", heir.Name); result.Code != 0 {
				return fmt.Errorf("%v", result)
			}
			return nil
		})
		time.Sleep(3 * time.Second) // longer than any node waits before it gives a master up
	}
	close(stop)
	if err := <-polled; err != nil {
		t.Error(err)
	}
	for _, messages := range heard {
		if len(messages) > 0 {
			t.Errorf("a node published %q", <-messages)
		}
	}
}

func TestEachSurvivorAnnouncesALiveMaster(t *testing.T) {
	const promised = 8 * time.Second
	cluster := rig.Start(t, 3)
	for _, test := range []struct {
		name  string
		leads bool
		stop  func(*rig.Node)
	}{
		{"killed leader", true, func(n *rig.Node) { n.Kill() }},
		{"killed follower", false, func(n *rig.Node) { n.Kill() }},
		{"stopped follower", false, (*rig.Node).Terminate},
	} {
		t.Log(test.name)
		cluster.Start()
		old := agreedMaster(t, cluster)
		survivors := cluster.Others(old)
		rig.Eventually(t, "the right node to lead", func() error {
			if leader := cluster.Leader(); (leader == old) != test.leads {
				heir := map[bool]*rig.Node{true: old, false: survivors[0]}[test.leads]
				return fmt.Errorf("%s led; a transfer gave %v", leader.Name, leader.CLI("leader", "transfer", heir.Name))
			}
			return nil
		})
		heard := []<-chan string{listen(t, survivors[0]), listen(t, survivors[1])}
		tooLate := time.After(promised)
		test.stop(old)

		var got []string
		for _, messages := range heard {
			for range 3 {
				select {
				case message := <-messages:
					got = append(got, message)
				case <-tooLate:
					t.Fatalf("after %v the survivors had published %q", promised, got)
				}
			}
		}
		master := agreedMaster(t, cluster)
		move := "switch-master tally " + spaced(old) + " " + spaced(master)
		each := []string{"+sdown master tally " + spaced(old), "+" + move, move}
		expect(t, fmt.Sprint(append(each, each...)))(got, nil)
		expect(t, "+OK")(master.Try("SET", "served", "1"))

		cluster.Start()
		if now := agreedMaster(t, cluster); now != master {
			t.Errorf("the master moved from %s to %s when %s came back", master.Name, now.Name, old.Name)
		}
	}
}

func TestClientsCountThroughAGracefulStopWithoutAnError(t *testing.T) {
	cluster := rig.Start(t, 3)
	for name, connect := range sentinelClients {
		t.Run(name, func(t *testing.T) {
			cluster.Start()
			master := agreedMaster(t, cluster)
			// The client listens to another node, which hears of the move later than the master itself.
			db := connect(t, []string{cluster.Others(master)[0].Addr()}, "")
			replies := countOn(t, db, name)
			master.Signal(syscall.SIGTERM)
			for left := 20; left > 0; {
				count, err := db.once(t.Context(), fmt.Sprint(name, len(replies)), name)
				if err != nil {
					t.Fatalf("after %d replies: %v", len(replies), err)
				}
				if replies = append(replies, count); !master.Running() {
					left--
				}
			}
			if total := cluster.Leader().Counter(name); total != int64(len(replies)) {
				t.Errorf("%d replies, and a total of %d", len(replies), total)
			}
		})
	}
}
