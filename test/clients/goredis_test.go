package clients

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func goRedis(t *testing.T, options *redis.Options) *redis.Client {
	db := redis.NewClient(options)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestGoRedis(t *testing.T) {
	addr := follower(t).Addr()
	for name, options := range map[string]*redis.Options{
		"defaults":                 {Addr: addr},
		"RESP2, named, database 3": {Addr: addr, Protocol: 2, ClientName: "app", DB: 3},
	} {
		t.Run(name, func(t *testing.T) {
			db := goRedis(t, options)
			goRedisCommands(t, db)
			goRedisTransactions(t, db)
			goRedisScan(t, db)
		})
	}
}

func goRedisCommands(t *testing.T, db *redis.Client) {
	ctx := t.Context()
	expect(t, "1")(db.Incr(ctx, "hits").Result())
	expect(t, "0.5")(db.IncrByFloat(ctx, "share", 0.5).Result())
	expect(t, "[1 <nil>]")(db.MGet(ctx, "hits", "missing").Result())
	expect(t, "true")(db.SetNX(ctx, "window", 0, time.Minute).Result())
	expect(t, "4")(db.HIncrBy(ctx, "calls", "/a", 4).Result())
	expect(t, "[1]")(db.HExpire(ctx, "calls", time.Hour, "/a").Result())
	expect(t, "map[/a:4]")(db.HGetAll(ctx, "calls").Result())
	expect(t, "[5 60]")(redis.NewScript(limiterScript).Run(ctx, db, []string{"rate"}, 5).Result())
	for range 2 {
		expect(t, "2")(db.Do(ctx, "ONCE", "event-1", "INCR", "hits").Result())
	}
	expect(t, "map[databases:16]")(db.ConfigGet(ctx, "databases").Result())
	if info, err := db.ClientInfo(ctx).Result(); err != nil || info.DB != db.Options().DB || info.Name != db.Options().ClientName {
		t.Errorf("CLIENT INFO: %+v, %v", info, err)
	}
	if commands, err := db.Command(ctx).Result(); err != nil || commands["incr"].Arity != 2 || !commands["get"].ReadOnly {
		t.Errorf("COMMAND: %+v, %+v, %v", commands["incr"], commands["get"], err)
	}
}

func goRedisTransactions(t *testing.T, db *redis.Client) {
	ctx := t.Context()
	addTen := func(meanwhile func()) error {
		return db.Watch(ctx, func(tx *redis.Tx) error {
			meanwhile()
			_, err := tx.TxPipelined(ctx, func(queue redis.Pipeliner) error { return queue.IncrBy(ctx, "balance", 10).Err() })
			return err
		}, "balance")
	}
	if err := addTen(func() { db.Incr(ctx, "balance") }); !errors.Is(err, redis.TxFailedErr) {
		t.Errorf("a transaction whose watched key changed: %v", err)
	}
	if err := addTen(func() {}); err != nil {
		t.Error(err)
	}
	expect(t, "11")(db.Get(ctx, "balance").Result())
}

func goRedisScan(t *testing.T, db *redis.Client) {
	const count = 500
	ctx, pipeline := t.Context(), db.Pipeline()
	for i := range count {
		pipeline.Incr(ctx, fmt.Sprint("user:", i))
	}
	if _, err := pipeline.Exec(ctx); err != nil {
		t.Fatal(err)
	}
	seen, keys := map[string]bool{}, db.Scan(ctx, 0, "user:*", 0).Iterator()
	for key := range keys.Vals(ctx) {
		seen[key] = true
	}
	expect(t, fmt.Sprint(count))(len(seen), keys.Err())
}
