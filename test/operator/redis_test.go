package operator

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// A redis is a real Redis server, as the source of an import.
type redis struct {
	addr    string
	options client.Options
	process *rig.Process
}

// startRedis passes flags to redis-server. With options.TLS, the port speaks only TLS.
func startRedis(t *testing.T, options client.Options, flags ...string) redis {
	t.Helper()
	binary, err := exec.LookPath("redis-server")
	if err != nil {
		t.Skip("redis-server is not installed")
	}
	ports := rig.ReservePorts(t)
	args := []string{binary, "--bind", "127.0.0.1", "--save", "", "--dir", t.TempDir(), "--cluster-port", strconv.Itoa(ports.Peer)}
	if options.TLS != nil {
		args = append(args, "--port", "0", "--tls-auth-clients", "no", "--tls-port", strconv.Itoa(ports.Client))
	} else {
		args = append(args, "--port", strconv.Itoa(ports.Client))
	}
	process := rig.Spawn(t, "redis", rig.Command{Args: append(args, flags...)})
	process.WaitLog("Ready to accept connections")
	options.Timeout = time.Minute
	return redis{addr: fmt.Sprint("127.0.0.1:", ports.Client), options: options, process: process}
}

func (r redis) url() string { return "redis://" + r.addr }

func (r redis) dial(t *testing.T) *client.Conn {
	t.Helper()
	conn, err := client.Dial(t.Context(), r.addr, r.options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// waitInfo waits until the server's INFO has a text.
func (r redis) waitInfo(t *testing.T, text string) {
	t.Helper()
	conn := r.dial(t)
	rig.Eventually(t, text, func() error {
		info, err := conn.Do("INFO")
		return unless(strings.Contains(info.Text, text), "%v, %v", info.Text, err)
	})
}

// startReplicated starts a primary with a key and a replica that has it.
func startReplicated(t *testing.T) (primary, replica redis) {
	t.Helper()
	primary = startRedis(t, client.Options{}, "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1")
	script(t, primary.dial(t), "SET hits 7")
	replica = startRedis(t, client.Options{}, "--replicaof", strings.Replace(primary.addr, ":", " ", 1))
	replica.waitInfo(t, "master_link_status:up")
	return primary, replica
}
