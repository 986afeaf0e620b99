package e2e

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tally/test/internal/rig"
)

// flood keeps count connections open that send greeting and no more. One that is closed comes back at once.
// It returns when each has connected.
func flood(t *testing.T, addr string, count int, greeting string) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	t.Cleanup(func() { stop(); running.Wait() })
	var connected atomic.Int64
	for range count {
		running.Go(func() {
			for first := true; ctx.Err() == nil; first = false {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
				if err != nil {
					return
				}
				if first {
					connected.Add(1)
				}
				unhook := context.AfterFunc(ctx, func() { conn.Close() })
				_, _ = io.WriteString(conn, greeting)
				_, _ = io.Copy(io.Discard, conn)
				unhook()
				conn.Close()
			}
		})
	}
	rig.Eventually(t, "the flood to connect", func() error {
		if have := connected.Load(); have < int64(count) {
			return fmt.Errorf("%d of %d have", have, count)
		}
		return nil
	})
}

func withOpenFiles(limit int) []string {
	return []string{"sh", "-c", "ulimit -n " + strconv.Itoa(limit) + ` && exec "$@"`, "sh"}
}

func TestIdleConnectionsLeaveTheNodeItsDescriptorsAndTheOperatorAWayIn(t *testing.T) {
	for _, limit := range []struct{ openFiles, clients int }{{1024, 512}, {256, 80}} {
		t.Run(strconv.Itoa(limit.openFiles), func(t *testing.T) { floodEveryPort(t, limit.openFiles, limit.clients) })
	}
}

func floodEveryPort(t *testing.T, openFiles, clients int) {
	const password, promised = "a password", 15 * time.Second
	n := rig.NewNode(t, "n1", "--password", password)
	n.Client.Password, n.Prefix = password, withOpenFiles(openFiles)
	n.Start()
	n.WaitReady()
	n.WaitLog("lowered --max-clients")
	if info, err := n.Info("clients"); err != nil || int(info.Int("maxclients")) != clients {
		t.Fatalf("INFO gives %v, %v", info, err)
	}
	writer := n.Dial()
	flood(t, n.Addr(), 1200, "")
	flood(t, n.HTTPAddr(), 150, "GET /healthz HTTP/1.1\r\nHost: n1\r\n\r\n")
	flood(t, n.HTTPAddr(), 150, "GET /hea")
	flood(t, n.PeerAddr(), 100, "")
	flood(t, n.GossipAddr(), 100, "")

	began := time.Now()
	n.MustCLI("status", "--password", password)
	n.WaitHealthy()
	if waited := time.Since(began); waited > promised {
		t.Errorf("the operator waited %v", waited)
	}

	value := strings.Repeat("v", 4*mebibyte)
	rig.Eventually(t, "a snapshot", func() error {
		expect(t, writer, "+OK", "SET", "filler", value)
		_, page, err := n.Get("/metrics")
		if err == nil && !regexp.MustCompile(`\ntally_snapshots_total [1-9]`).MatchString(page) {
			return errors.New("none yet")
		}
		return err
	})
	expect(t, writer, ":1", "INCR", "hits")
	if strings.Contains(n.Log(), "too many open files") {
		t.Error("the node ran out of descriptors")
	}
}

func TestANodeWithNoDescriptorsForClientsSaysSo(t *testing.T) {
	t.Parallel()
	n := rig.NewNode(t, "n1")
	n.Prefix = withOpenFiles(128)
	n.Start()
	expectStop(t, n.Wait(), 1, "leaves none for clients", "ulimit -n")
}

// greet opens a connection to a peer port as another node's probe does.
func greet(addr string) error {
	const hello = `{"channel":"probe"}`
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32([]byte{1}, uint32(len(hello))), hello...)); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

func TestIdleConnectionsToThePeerAndGossipPortsStarveNobody(t *testing.T) {
	n := rig.NewNode(t, "n1")
	n.Prefix = withOpenFiles(1024)
	n.Restart()
	flood(t, n.PeerAddr(), 1200, "")
	flood(t, n.GossipAddr(), 1200, "")

	rig.Throughout(t, 1500*time.Millisecond, "peers and clients to get in", func() error {
		_, err := n.TryStatus()
		return errors.Join(err, greet(n.PeerAddr()))
	})
	newcomer := rig.NewNode(t, "n2")
	newcomer.Seeds = []*rig.Node{n}
	newcomer.Start()
	rig.Within(t, 15*time.Second, newcomer.Name+" to join", func() error {
		if voters := n.Status().Voters; voters != 2 {
			return fmt.Errorf("there are %d voters", voters)
		}
		return nil
	})
	expect(t, newcomer.Dial(), ":1", "INCR", "hits")
	if strings.Contains(n.Log(), "too many open files") {
		t.Error("the node ran out of descriptors")
	}
}
