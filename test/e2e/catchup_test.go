package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"tally/test/internal/rig"
)

const (
	mebibyte       = 1 << 20
	bulkValueBytes = 256 << 10
	bulkKeys       = 16
)

func TestFarBehindFollowerCatchesUpUnderLoadOnBoundedDisk(t *testing.T) {
	// The data is 4 MiB. The follower misses more than any disk then holds, so
	// only a snapshot can bring it back.
	const diskLimitBytes, missedBytes = 128 * mebibyte, 160 * mebibyte
	c := rig.Start(t, 3)
	behind := c.Follower()
	behind.Kill()
	load := rig.StartLoad(t, "hits", clientsPerNode, c.Running()...)
	writtenBytes, stopWriting := overwrite(t, c.Leader())
	for goal := int64(0); goal <= missedBytes; goal += 16 * mebibyte {
		rig.Eventually(t, "large writes", func() error {
			if written := writtenBytes.Load(); written < goal {
				return fmt.Errorf("%d of %d bytes are written", written, goal)
			}
			return nil
		})
	}

	behind.Restart()
	load.Add(behind)
	stopWriting()
	load.Check(behind)
	behind.MustCLI("verify")
	for _, n := range c.Nodes {
		used := n.DiskBytes()
		t.Logf("%s uses %d MiB after %d MiB of writes", n.Name, used/mebibyte, writtenBytes.Load()/mebibyte)
		if used > diskLimitBytes {
			t.Errorf("%s uses more than %d MiB", n.Name, diskLimitBytes/mebibyte)
		}
	}

	c.Kill()
	c.Start()
	load.Check(behind)
	behind.MustCLI("verify")
}

// overwrite keeps setting a few keys to large random values, as fast as it can.
func overwrite(t *testing.T, n *rig.Node) (writtenBytes *atomic.Int64, stop func()) {
	writtenBytes = new(atomic.Int64)
	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	for range clientsPerNode {
		conn := n.Dial()
		writers.Go(func() {
			value := make([]byte, bulkValueBytes)
			for i := 0; ctx.Err() == nil; i++ {
				rand.Read(value)
				if _, err := conn.Do("SET", "bulk"+strconv.Itoa(i%bulkKeys), string(value)); err == nil {
					writtenBytes.Add(bulkValueBytes)
				} else if !rig.IsOutage(err) {
					t.Errorf("large write: %v", err)
					return
				}
			}
		})
	}
	stop = func() { cancel(); writers.Wait() }
	t.Cleanup(stop)
	return writtenBytes, stop
}
