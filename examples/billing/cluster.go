package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// A cluster is the three nodes of `tally dev`, which starts a node again after it is killed.
type cluster struct {
	binary string
	addrs  []string
	dev    *exec.Cmd
	db     *redis.Client
}

func startCluster(ctx context.Context, binary, dir string, port int) (*cluster, error) {
	if binary == "" {
		fmt.Println("Building tally.")
		binary = filepath.Join(dir, "tally")
		if output, err := exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", binary, "./cmd/tally").CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot build tally; run this from examples/billing, or give -tally: %w: %s", err, output)
		}
	}
	c := &cluster{binary: binary, dev: exec.CommandContext(ctx, binary, "dev", "--port", strconv.Itoa(port), "--data", filepath.Join(dir, "nodes"))}
	c.dev.Stderr, c.dev.Cancel = os.Stderr, func() error { return c.dev.Process.Signal(os.Interrupt) }
	output, err := c.dev.StdoutPipe()
	if err == nil {
		err = c.dev.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(output); !strings.HasPrefix(lines.Text(), "Three nodes are running"); {
		if !lines.Scan() {
			return nil, errors.Join(errors.New("the nodes did not start; if a port is taken, choose another with -port"), c.dev.Wait())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	for i := range 3 {
		c.addrs = append(c.addrs, fmt.Sprint("127.0.0.1:", port+i))
	}
	logging.Disable() // it would tell of each failover
	c.db = redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "tally", SentinelAddrs: c.addrs})
	return c, nil
}

func (c *cluster) stop() {
	_ = c.db.Close()
	_ = c.dev.Process.Signal(os.Interrupt)
	_ = c.dev.Wait()
}

type node struct {
	name string
	pid  int
}

// leader waits until the cluster can lose a node, and finds the one that leads.
func (c *cluster) leader(ctx context.Context) (leader node, err error) {
	err = retry(ctx, func() error {
		status, err := c.db.Do(ctx, "TALLY", "STATUS").Text()
		if err != nil || !strings.Contains(status, `"failures_tolerated":1`) {
			return errors.Join(err, errors.New("a node is not back"))
		}
		for _, addr := range c.addrs {
			db := redis.NewClient(&redis.Options{Addr: addr})
			info := db.InfoMap(ctx, "server", "raft")
			if _ = db.Close(); info.Item("Raft", "raft_role") == "leader" {
				leader.name = info.Item("Raft", "raft_name")
				leader.pid, err = strconv.Atoi(info.Item("Server", "process_id"))
				return err
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}

func (n node) kill() error {
	fmt.Printf("Killing the leader, %s.\n", n.name)
	process, err := os.FindProcess(n.pid)
	if err != nil {
		return err
	}
	return process.Kill()
}

// tally runs the command-line tool.
func (c *cluster) tally(ctx context.Context, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, c.binary, append(args, "--addr", strings.Join(c.addrs, ","))...)
	command.Env = []string{} // so that no TALLY_ variable that is meant for another cluster applies
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("tally %s: %s", args[0], failed.Stderr)
	}
	return output, err
}

func (c *cluster) rows(ctx context.Context, args ...string) ([]row, error) {
	output, err := c.tally(ctx, append(args, "--format", "jsonl")...)
	if err != nil {
		return nil, err
	}
	return parseRows(output)
}
