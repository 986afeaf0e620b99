package clients

import (
	"testing"

	"github.com/gomodule/redigo/redis"
)

func TestRedigo(t *testing.T) {
	addr := follower(t).Addr()
	pool := &redis.Pool{MaxIdle: 1, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", addr) }}
	defer pool.Close()

	// The pool cleans up after a caller who leaves a transaction open.
	abandoned := pool.Get()
	expect(t, "OK")(abandoned.Do("WATCH", "hits"))
	expect(t, "OK")(abandoned.Do("MULTI"))
	expect(t, "QUEUED")(abandoned.Do("INCR", "hits"))
	abandoned.Close()

	conn := pool.Get()
	defer conn.Close()
	expect(t, "1")(conn.Do("INCR", "hits"))
	expect(t, "0.5")(redis.Float64(conn.Do("INCRBYFLOAT", "share", 0.5)))
	expect(t, "<nil>")(conn.Send("MULTI"), conn.Send("HINCRBY", "calls", "/a", 4))
	expect(t, "[4]")(conn.Do("EXEC"))
	expect(t, "map[/a:4]")(redis.IntMap(conn.Do("HGETALL", "calls")))
	expect(t, "[5 60]")(redis.NewScript(1, limiterScript).Do(conn, "rate", 5))
	for range 2 {
		expect(t, "2")(conn.Do("ONCE", "event-1", "INCR", "hits"))
	}
}
