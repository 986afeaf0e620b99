package limits

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"tally/test/internal/rig"
)

const (
	diskBytes    = 256 * mib
	minFreeBytes = 160 * mib
	// A node is left with this much: below --min-free-disk, and far less than the test then sends.
	leftBytes = 144 * mib
)

// smallDisk mounts a tmpfs for the length of the test.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", diskBytes)); err != nil {
		t.Skipf("mounting a small tmpfs needs root: %v", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return dir
}

func freeBytes(t *testing.T, dir string) int {
	var stats syscall.Statfs_t
	if err := syscall.Statfs(dir, &stats); err != nil {
		t.Fatal(err)
	}
	return int(stats.Bavail) * int(stats.Bsize)
}

func TestRefusedWritesDoNotFillTheDisk(t *testing.T) {
	c := rig.New(t, 3, "--min-free-disk", fmt.Sprint(minFreeBytes/mib, "MiB"))
	for _, n := range c.Nodes {
		n.DataDir = filepath.Join(smallDisk(t), n.Name)
	}
	c.Start()
	value := strings.Repeat("x", 8*mib)
	known := []string{"ONCE", "known", "SET", "large", value}
	c.Leader().Do(known...)
	c.Leader().Do("ONCE", "small", "INCRBY", "kept", "5")
	for _, n := range c.Nodes {
		if err := os.WriteFile(n.DataDir+".ballast", make([]byte, freeBytes(t, n.DataDir)-leftBytes), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, n := range c.Nodes {
		rig.Eventually(t, n.Name+" to refuse writes", func() error { return refusedForDisk(n, "INCR", "canary") })
	}

	follower := c.Follower()
	for _, args := range [][]string{{"SET", "k", value}, {"ONCE", "new", "SET", "k", value}, {"EVAL", "return redis.call('SET', 'k', ARGV[1])", "0", value}} {
		times(t, 20, func(i int) error { return refusedForDisk(c.Nodes[i%len(c.Nodes)], args...) })
	}
	times(t, 20, func(int) error {
		_, err := follower.Try(known...)
		return err
	})
	for _, command := range []string{"DEL", "TTL"} {
		times(t, 20, func(int) error {
			if _, err := follower.Try(command, value); err != nil && rig.ErrorCode(err) != "OOM" {
				return err
			}
			return nil
		})
	}

	for _, n := range c.Nodes {
		if got := n.Do("ONCE", "small", "INCRBY", "kept", "5").Int; got != 5 || n.Counter("kept") != 5 || n.Do("EXISTS", "k").Int != 0 {
			t.Errorf("through %s the repeat gave %d, or a refused write was applied", n.Name, got)
		}
		used := leftBytes - freeBytes(t, n.DataDir)
		if t.Logf("%s used %d MiB more", n.Name, used/mib); used > leftBytes/2 {
			t.Errorf("%s used over half of what was left", n.Name)
		}
	}
	if follower.Do("DEL", "large").Int != 1 {
		t.Error("a delete was not served")
	}

	for _, n := range c.Nodes {
		if err := os.Remove(n.DataDir + ".ballast"); err != nil {
			t.Fatal(err)
		}
	}
	rig.Eventually(t, "writes to be served again", func() error {
		_, err := follower.Try("INCR", "canary")
		return err
	})
	follower.MustCLI("verify")
}

func refusedForDisk(n *rig.Node, args ...string) error {
	if _, err := n.Try(args...); err == nil || !strings.Contains(err.Error(), "OOM command not allowed when free disk space") {
		return fmt.Errorf("%s through %s was not refused for lack of disk (%w)", args[0], n.Name, err)
	}
	return nil
}

// times calls send from a few clients at once.
func times(t *testing.T, count int, send func(i int) error) {
	t.Helper()
	var clients errgroup.Group
	clients.SetLimit(4)
	for i := range count {
		clients.Go(func() error { return send(i) })
	}
	if err := clients.Wait(); err != nil {
		t.Error(err)
	}
}
