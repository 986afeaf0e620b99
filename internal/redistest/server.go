// Package redistest runs the machine's redis-server for a test, as a reference or a data source.
package redistest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const (
	startTimeout = 30 * time.Second
	portAttempts = 5 // another process can take a free port before Redis does
	portTaken    = "Address already in use"
)

// Start runs an empty Redis on a free loopback port until the test ends, and returns its address.
// Arguments such as "--requirepass", "secret" are passed on. Without Redis, the test is skipped.
func Start(t testing.TB, args ...string) (addr string) {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("redis-server is not installed (Debian: apt-get install redis-server)")
	}
	for attempt := 1; ; attempt++ {
		addr, err := start(t, args)
		if err == nil {
			return addr
		}
		if attempt == portAttempts || !strings.Contains(err.Error(), portTaken) {
			t.Fatal(err)
		}
	}
}

func start(t testing.TB, args []string) (addr string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	addr = listener.Addr().String()
	listener.Close()
	host, port, _ := net.SplitHostPort(addr)

	ctx, kill := context.WithCancel(context.Background())
	defaults := []string{"--bind", host, "--port", port, "--dir", t.TempDir(), "--save", ""}
	server := exec.CommandContext(ctx, "redis-server", append(defaults, args...)...)
	t.Cleanup(func() {
		kill()
		_ = server.Wait() // it reports the kill
	})
	log, err := server.StdoutPipe()
	if err != nil {
		return "", err
	}
	server.Stderr = server.Stdout
	if err := server.Start(); err != nil {
		return "", err
	}
	defer time.AfterFunc(startTimeout, kill).Stop()
	return addr, awaitReady(log)
}

// awaitReady trusts the log rather than a PING, which another owner of the port could answer.
func awaitReady(log io.Reader) error {
	var seen strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return nil
		}
		fmt.Fprintln(&seen, lines.Text())
	}
	return fmt.Errorf("redis-server did not start:\n%s", &seen)
}
