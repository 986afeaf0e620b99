// Package devcluster runs three local nodes as child processes.
package devcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	size        = 3
	clusterName = "dev"
	// restartPause is long enough to see the cluster work without the node.
	restartPause = 2 * time.Second
	readyPoll    = 50 * time.Millisecond
	slowStart    = 10 * time.Second
)

// Config describes the cluster.
type Config struct {
	Binary    string
	FirstPort int
	Dir       string
	Out       io.Writer
}

// Run runs the nodes until ctx ends or one of them stops by itself, and then stops them all.
func Run(ctx context.Context, config Config) error {
	nodes, err := plan(config)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return fmt.Errorf("%w; choose another directory with --data", err)
	}
	group, running := errgroup.WithContext(ctx)
	for _, n := range nodes {
		group.Go(func() error { return supervise(running, n, config.Out) })
	}
	if awaitReady(running, nodes, config) {
		announce(nodes, config)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Fprintf(config.Out, "Stopped. The counts stay in %s.\n", config.Dir)
	return nil
}

// plan checks the client ports and finds free ones for the rest.
func plan(config Config) ([]*node, error) {
	if config.FirstPort < 1 || config.FirstPort+size > 1<<16 {
		return nil, errors.New("--port must be from 1 to 65533")
	}
	var held []net.Listener // until all are chosen, so that no two are the same
	defer func() {
		for _, listener := range held {
			_ = listener.Close()
		}
	}()
	var addrs []string
	for i := range 4 * size {
		port := 0
		if i < size {
			port = config.FirstPort + i
		}
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
		if err != nil {
			return nil, fmt.Errorf("%w; free the port or choose another with --port", err)
		}
		held, addrs = append(held, listener), append(addrs, listener.Addr().String())
	}
	clients, peers, gossips, pages := addrs[:size], addrs[size:2*size], addrs[2*size:3*size], addrs[3*size:]
	var nodes []*node
	for i := range size {
		name := "node" + strconv.Itoa(i+1)
		dir := filepath.Join(config.Dir, name)
		nodes = append(nodes, &node{name: name, clientAddr: clients[i], httpAddr: pages[i], logPath: dir + ".log", command: []string{
			config.Binary, "serve", "--name", name, "--data", dir, "--listen", clients[i], "--peer-listen", peers[i],
			"--gossip-listen", gossips[i], "--http-listen", pages[i], "--join", strings.Join(gossips, ","), "--bootstrap-expect", strconv.Itoa(size),
			"--cluster-name", clusterName,
		}})
	}
	return nodes, nil
}

// supervise restarts a node that was killed. One that stops by itself would only do so again.
func supervise(ctx context.Context, n *node, out io.Writer) error {
	started := func() {}
	for {
		if err := n.run(ctx, started); err != nil || ctx.Err() != nil {
			return err
		}
		fmt.Fprintf(out, "%s (pid %d) has ended; restarting it in %s.\n", n.name, n.pid.Load(), restartPause)
		started = func() { fmt.Fprintf(out, "%s is back on %s, pid %d.\n", n.name, n.clientAddr, n.pid.Load()) }
		select {
		case <-time.After(restartPause):
		case <-ctx.Done():
			return nil
		}
	}
}

func awaitReady(ctx context.Context, nodes []*node, config Config) bool {
	slow := time.After(slowStart)
	for _, n := range nodes {
		for !n.ready(ctx) {
			select {
			case <-time.After(readyPoll):
			case <-slow:
				fmt.Fprintf(config.Out, "Still waiting for %s; its log is %s.\n", n.name, n.logPath)
			case <-ctx.Done():
				return false
			}
		}
	}
	return true
}

func announce(nodes []*node, config Config) {
	var text strings.Builder
	fmt.Fprintf(&text, "Three nodes are running, with their data and logs in %s.\n\n", config.Dir)
	for _, n := range nodes {
		fmt.Fprintf(&text, "  %s  %s  pid %-7d  http://%s\n", n.name, n.clientAddr, n.pid.Load(), n.httpAddr)
	}
	fmt.Fprintf(&text, `
In another terminal, count through any of them:

  redis-cli -p %[1]d INCR hits
  redis-cli -p %[2]d INCR hits
  redis-cli -p %[1]d INFO raft      # raft_leader names the leader

Then kill -9 the leader's pid and count on. Ctrl-C stops all three.
`, config.FirstPort, config.FirstPort+1)
	fmt.Fprint(config.Out, text.String())
}
