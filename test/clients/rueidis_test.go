package clients

import (
	"testing"
	"time"

	"github.com/redis/rueidis"
)

func newRueidis(t *testing.T, options rueidis.ClientOption) rueidis.Client {
	db, err := rueidis.NewClient(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func TestRueidis(t *testing.T) {
	ctx, addrs := t.Context(), []string{follower(t).Addr()}
	db := newRueidis(t, rueidis.ClientOption{InitAddress: addrs})
	incr := func() rueidis.Completed { return db.B().Incr().Key("hits").Build() }
	expect(t, "1")(db.Do(ctx, incr()).AsInt64())
	expect(t, "[2 3]")(db.DoMulti(ctx, db.B().Multi().Build(), incr(), incr(), db.B().Exec().Build())[3].AsIntSlice())
	expect(t, "4")(db.Do(ctx, db.B().Hincrby().Key("calls").Field("/a").Increment(4).Build()).AsInt64())
	expect(t, "map[/a:4]")(db.Do(ctx, db.B().Hgetall().Key("calls").Build()).AsIntMap())
	expect(t, "[5 60]")(rueidis.NewLuaScript(limiterScript).Exec(ctx, db, []string{"rate"}, []string{"5"}).AsIntSlice())
	for range 2 {
		expect(t, "4")(db.Do(ctx, db.B().Arbitrary("ONCE", "event-1", "INCR").Keys("hits").Build()).AsInt64())
	}

	get := func() rueidis.Cacheable { return db.B().Get().Key("hits").Cache() }
	t.Run("DoCache is refused, since nothing would invalidate its count", func(t *testing.T) {
		for _, command := range []rueidis.Cacheable{get(), get().ToStaticTTL()} {
			if count, err := db.DoCache(ctx, command, time.Hour).AsInt64(); err == nil {
				t.Errorf("cached the count %d", count)
			}
		}
		expect(t, "4")(db.Do(ctx, db.B().Get().Key("hits").Build()).AsInt64())
	})
	t.Run("DisableCache makes DoCache a plain read", func(t *testing.T) {
		uncached := newRueidis(t, rueidis.ClientOption{InitAddress: addrs, DisableCache: true})
		expect(t, "4")(uncached.DoCache(ctx, get(), time.Hour).AsInt64())
	})
}
