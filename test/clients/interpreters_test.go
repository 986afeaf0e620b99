package clients

import (
	"testing"

	"tally/test/internal/rig"
)

// A script in testdata uses one client, in the way that its first argument names.
type script func(t *testing.T, args ...string) rig.Command

// Debian's packages install for Debian's interpreters, which need not be first on the PATH.
func python(t *testing.T, args ...string) rig.Command {
	need(t, "python3-redis", "/usr/bin/python3", "-c", "import redis")
	return rig.Command{Args: append([]string{"/usr/bin/python3", "-u", "testdata/client.py"}, args...)}
}

func ruby(t *testing.T, args ...string) rig.Command {
	need(t, "ruby-redis", "/usr/bin/ruby", "-e", "require 'redis'")
	return rig.Command{Args: append([]string{"/usr/bin/ruby", "testdata/client.rb"}, args...)}
}

var scripts = map[string]script{"redis-py": python, "redis-rb": ruby}

func TestPythonAndRuby(t *testing.T) {
	node := follower(t)
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			expect(t, "+OK")(node.Try("FLUSHALL"))
			succeed(t, script(t, "commands", node.Addr(), limiterScript))
			expect(t, `["4", "11"]`)(node.Try("MGET", "hits", "balance"))
		})
	}
}
