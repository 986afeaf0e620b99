package operator

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// A redis is a real Redis server, as the source of an import.
type redis struct {
	addr    string
	options client.Options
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
	rig.Spawn(t, "redis", rig.Command{Args: append(args, flags...)}).WaitLog("Ready to accept connections")
	options.Timeout = time.Minute
	return redis{addr: fmt.Sprint("127.0.0.1:", ports.Client), options: options}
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
