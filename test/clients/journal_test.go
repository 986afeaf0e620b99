package clients

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"tally/test/internal/rig"
)

func TestGoRedisReadsAJournal(t *testing.T) {
	node, ctx := follower(t), t.Context()
	for _, protocol := range []int{2, 3} {
		db := goRedis(t, &redis.Options{Addr: node.Addr(), Protocol: protocol, DB: protocol})
		expect(t, "OK")(db.Do(ctx, "JOURNAL", "CREATE", "usage", "usage:").Result())
		written := make(chan error)
		go func() { written <- db.IncrBy(ctx, "usage:acme", 5).Err() }()
		streams, err := db.XRead(ctx, &redis.XReadArgs{Streams: []string{"usage", "0"}, Block: rig.Patience}).Result()
		expect(t, "1")(len(streams), err)
		expect(t, "5")(streams[0].Messages[0].Values["by"], <-written)
		expect(t, "1")(db.XLen(ctx, "usage").Result())
		expect(t, fmt.Sprint(streams[0].Messages))(db.XRange(ctx, "usage", "-", "+").Result())
		expect(t, fmt.Sprint(streams[0].Messages))(db.XRevRangeN(ctx, "usage", "+", "-", 1).Result())
		expect(t, redis.Nil.Error())(db.XRead(ctx, &redis.XReadArgs{Streams: []string{"usage", "$"}, Block: -1}).Err(), nil)
	}
}

func TestRedisPyFollowsAJournal(t *testing.T) {
	succeed(t, python(t, "follow", follower(t).Addr()))
}

func TestTheBillingExample(t *testing.T) {
	example := filepath.Join(t.TempDir(), "billing")
	if built := rig.Run(t, rig.Command{Args: []string{"go", "build", "-o", example}, Dir: filepath.Join(rig.Root(t), "examples", "billing")}); built.Code != 0 {
		t.Fatal(built)
	}
	output := succeed(t, rig.Command{Args: []string{
		example, "-events", "5000", "-tally", rig.Binary(t), "-port", port(rig.NewNode(t, "ports")), "-out", t.TempDir(),
	}})
	for _, want := range []string{"Killing the leader", "the copy has each of the 5000 events once", `credit-note:1  "outage credit"`} {
		if !strings.Contains(output, want) {
			t.Errorf("want %q in:\n%s", want, output)
		}
	}
}
