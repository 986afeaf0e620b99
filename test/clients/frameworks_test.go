package clients

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tally/test/internal/rig"
)

// sharedLimit is less than what each of the callers asks for. There are two for each node.
const sharedLimit = 25

func TestPythonLimits(t *testing.T) {
	need(t, "python3-limits and python3-redis", "/usr/bin/python3", "-c", "import limits, redis")
	args := []string{"/usr/bin/python3", "testdata/limiter.py", strconv.Itoa(sharedLimit)}
	for _, node := range slices.Repeat(rig.Start(t, 3).Nodes, 2) {
		args = append(args, node.Addr())
	}
	want := fmt.Sprintf("fixed-window %[1]d\nfixed-window-elastic-expiry %[1]d\nmoving-window %[1]d\n", sharedLimit)
	expect(t, want)(succeed(t, rig.Command{Args: args}), nil)
}

func TestSymfonyRateLimiter(t *testing.T) {
	need(t, "php-cli, php-redis, php-symfony-cache, php-symfony-lock and php-symfony-rate-limiter", "php", "-r",
		`new Redis; foreach (['Cache', 'Lock', 'RateLimiter'] as $part) require "Symfony/Component/$part/autoload.php";`)
	nodes := rig.Start(t, 3).Nodes
	for _, policy := range []string{"fixed_window", "sliding_window", "token_bucket"} {
		var admitted atomic.Int64
		var callers sync.WaitGroup
		for _, node := range slices.Repeat(nodes, 2) {
			callers.Go(func() {
				result := rig.Run(t, rig.Command{Args: []string{"php", "testdata/limiter.php", node.Addr(), policy, strconv.Itoa(sharedLimit)}})
				count, err := strconv.ParseInt(strings.TrimSpace(result.Stdout), 10, 64)
				if err != nil || result.Code != 0 {
					t.Errorf("%s: %s", policy, result)
				}
				admitted.Add(count)
			})
		}
		if callers.Wait(); admitted.Load() != sharedLimit {
			t.Errorf("%s admitted %d with a limit of %d", policy, admitted.Load(), sharedLimit)
		}
	}
}
