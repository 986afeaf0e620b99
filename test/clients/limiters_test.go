package clients

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/ulule/limiter/v3"
	limiterstore "github.com/ulule/limiter/v3/drivers/store/redis"

	"tally/test/internal/rig"
)

const hourlyLimit = 10

// expectLimitHolds asks for four times the limit at once, through every node.
func expectLimitHolds(t *testing.T, nodes []*rig.Node, allow func(db *redis.Client) (bool, error)) {
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for i := range 4 * hourlyLimit {
		db := goRedis(t, &redis.Options{Addr: nodes[i%len(nodes)].Addr()})
		callers.Go(func() {
			if allowed, err := allow(db); err != nil {
				t.Error(err)
			} else if allowed {
				admitted.Add(1)
			}
		})
	}
	callers.Wait()
	if admitted.Load() != hourlyLimit {
		t.Errorf("admitted %d with a limit of %d", admitted.Load(), hourlyLimit)
	}
}

func TestRedisRate(t *testing.T) {
	ctx, cluster, limit := t.Context(), rig.Start(t, 3), redis_rate.PerHour(hourlyLimit)
	expectLimitHolds(t, cluster.Nodes, func(db *redis.Client) (bool, error) {
		result, err := redis_rate.NewLimiter(db).Allow(ctx, "ada", limit)
		return err == nil && result.Allowed == 1, err
	})
	rates := redis_rate.NewLimiter(goRedis(t, &redis.Options{Addr: cluster.Follower().Addr()}))
	refusal, err := rates.Allow(ctx, "ada", limit)
	if err != nil || refusal.RetryAfter <= 0 || refusal.RetryAfter > time.Hour/hourlyLimit {
		t.Errorf("a refusal: %+v, %v", refusal, err)
	}
	if err := rates.Reset(ctx, "ada"); err != nil {
		t.Fatal(err)
	}
	if result, err := rates.AllowAtMost(ctx, "ada", limit, 99); err != nil || result.Allowed != hourlyLimit {
		t.Errorf("after a reset: %+v, %v", result, err)
	}
}

func TestUluleLimiter(t *testing.T) {
	ctx, cluster, rate := t.Context(), rig.Start(t, 3), limiter.Rate{Period: time.Hour, Limit: hourlyLimit}
	expectLimitHolds(t, cluster.Nodes, func(db *redis.Client) (bool, error) {
		store, err := limiterstore.NewStore(db)
		if err != nil {
			return false, err
		}
		state, err := store.Get(ctx, "ada", rate)
		return !state.Reached, err
	})
	db := goRedis(t, &redis.Options{Addr: cluster.Follower().Addr()})
	store, err := limiterstore.NewStore(db)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "OK")(db.ScriptFlush(ctx).Result()) // the store must notice and load its scripts again
	if state, err := store.Peek(ctx, "ada", rate); err != nil || !state.Reached || state.Reset <= time.Now().Unix() {
		t.Errorf("a look at a spent limit: %+v, %v", state, err)
	}
	if state, err := store.Reset(ctx, "ada", rate); err != nil || state.Remaining != hourlyLimit {
		t.Errorf("a reset: %+v, %v", state, err)
	}
}
