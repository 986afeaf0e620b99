// Package clients runs stock Redis clients and tools against real nodes. It is a module of its own,
// so that they stay out of the product's dependencies.
package clients

import (
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"tally/test/internal/rig"
)

// limiterScript is what most rate-limit libraries send.
const limiterScript = `
local count = redis.call('INCRBY', KEYS[1], ARGV[1])
redis.call('EXPIRE', KEYS[1], 60, 'NX')
return {count, redis.call('TTL', KEYS[1])}`

func TestMain(m *testing.M) { rig.Main(m) }

// follower starts a cluster and returns a node that has to forward what it is sent.
func follower(t *testing.T) *rig.Node { return rig.Start(t, 3).Follower() }

func port(node *rig.Node) string { return strconv.Itoa(node.Ports().Client) }

// expect returns a check of a client call's two results: expect(t, "1")(client.Get(key)).
func expect(t *testing.T, want string) func(got any, err error) {
	return func(got any, err error) {
		t.Helper()
		if err != nil || fmt.Sprint(got) != want {
			t.Fatalf("got %v (error: %v), want %s", got, err, want)
		}
	}
}

// need skips the test unless the probe, a harmless command, succeeds.
func need(t *testing.T, debianPackage string, probe ...string) {
	t.Helper()
	if err := exec.Command(probe[0], probe[1:]...).Run(); err != nil {
		t.Skipf("needs Debian's %s: %v", debianPackage, err)
	}
}

// succeed runs a program that must end well and complain of nothing, and returns its output.
func succeed(t *testing.T, command rig.Command) string {
	t.Helper()
	result := rig.Run(t, command)
	if result.Code != 0 || result.Stderr != "" {
		t.Fatalf("%q: %s", command.Args, result)
	}
	return result.Stdout
}
