package clients

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func expectContains(t *testing.T, output string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

func TestRedisCLI(t *testing.T) {
	need(t, "redis-tools", "redis-cli", "--version")
	node := follower(t)
	cli := func(stdin string, args ...string) rig.Command {
		return rig.Command{Args: append([]string{"redis-cli", "-h", node.Host, "-p", port(node)}, args...), Stdin: stdin}
	}
	const users = 2000
	var bulk strings.Builder
	for i := range users {
		fmt.Fprintf(&bulk, "INCRBY user:%d %d\r\n", i, i)
	}
	bulk.WriteString("\r\n*4\r\n$7\r\nHINCRBY\r\n$5\r\ncalls\r\n$2\r\n/a\r\n$1\r\n4\r\nSET longest 1234567\n")
	expectContains(t, succeed(t, cli(bulk.String(), "--pipe")), "errors: 0, replies: 2002")

	t.Run("-3", func(t *testing.T) {
		expectContains(t, succeed(t, cli("", "-3", "--no-raw", "HGETALL", "calls")), `1# "/a" => "4"`)
	})
	t.Run("--scan", func(t *testing.T) {
		if keys := strings.Fields(succeed(t, cli("", "--scan", "--pattern", "user:*"))); len(keys) != users {
			t.Errorf("listed %d keys of %d", len(keys), users)
		}
	})
	t.Run("--bigkeys", func(t *testing.T) {
		expectContains(t, succeed(t, cli("", "--bigkeys")), "Sampled 2002 keys", `"longest"' has 7 bytes`, `"calls"' has 1 fields`)
	})
	t.Run("--stat", func(t *testing.T) {
		stat := rig.Spawn(t, "redis-cli", cli("", "--stat", "-i", "0.001"))
		stat.WaitLog("\n2002 ")
		stat.Kill()
		// A field missing from INFO shows as the lowest integer.
		if log := stat.Log(); strings.Contains(log, "-9223372036854775808") || strings.Contains(log, "ERR") {
			t.Error(log)
		}
	})
	t.Run("help", func(t *testing.T) {
		expectContains(t, succeed(t, cli("", "help", "once")), "ONCE", "summary:")
	})
}

func TestRedisBenchmark(t *testing.T) {
	need(t, "redis-tools", "redis-benchmark", "--version")
	node := follower(t)
	benchmark := func(args ...string) string {
		return succeed(t, rig.Command{Args: append([]string{"redis-benchmark", "-h", node.Host, "-p", port(node), "--csv"}, args...)})
	}
	// It stops at the first error, and MSET is the last of its default tests.
	expectContains(t, benchmark("-n", "1000"), "PING_INLINE", "INCR", "LPUSH", "RPOP", "SADD", "HSET", "SPOP", "ZADD", "ZPOPMIN", "LRANGE_600", "MSET")
	expectContains(t, benchmark("-n", "16000", "-t", "incr", "-P", "16"), "INCR")
	if count := node.Counter("counter:__rand_int__"); count < 17000 {
		t.Errorf("17000 INCRs counted %d", count)
	}
}

func TestRedisExporter(t *testing.T) {
	need(t, "prometheus-redis-exporter", "prometheus-redis-exporter", "-version")
	node := follower(t)
	node.Do("SET", "window", "1", "EX", "600")
	node.Do("INCR", "hits")
	listen := fmt.Sprintf("%s:%d", node.Host, rig.ReservePorts(t).HTTP)
	rig.Spawn(t, "exporter", rig.Command{Args: []string{"prometheus-redis-exporter", "-redis.addr", node.Addr(), "-web.listen-address", listen}})
	var metrics string
	rig.Eventually(t, "the exporter sees both keys", func() error {
		response, err := http.Get("http://" + listen + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if metrics = string(body); err == nil && !strings.Contains(metrics, `redis_db_keys{db="db0"} 2`) {
			err = fmt.Errorf("it says:\n%s", metrics)
		}
		return err
	})
	expectContains(t, metrics, "\nredis_up 1", `redis_exporter_last_scrape_error{err=""} 0`, `redis_db_keys_expiring{db="db0"} 1`,
		`role="master"`, "\nredis_connected_clients ", "\nredis_memory_used_bytes ", "\nredis_commands_processed_total ",
		"\nredis_uptime_in_seconds ", "\nredis_config_maxclients 10000")
}
