package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/test/internal/rig"
)

// fillScript gives each type a large key, which is read and written in several pieces.
const fillScript = `
local pad = ('x'):rep(150)
for i = 1, 30000 do
  redis.call('RPUSH', 'list:large', i % 7 .. pad)
  redis.call('SADD', 'set:large', i .. pad)
  redis.call('ZADD', 'zset:large', i % 1000 / 8, i .. pad)
  redis.call('PFADD', 'hll:large', i)
end`

func TestImportTakesEveryType(t *testing.T) {
	source := startRedis(t, client.Options{}, strings.Fields("--user reader on >pass ~* +@read +@connection +multi +exec +watch +unwatch +info")...)
	from := source.dial(t)
	pipe(t, from, []string{"EVAL", fillScript, "0"})
	script(t, from, "SET string 7", "HSET hash f 1", "RPUSH list:small a 1  a \xff\x00", "SADD set:small 1 2 a \r\n",
		"ZADD zset:small -inf low 0.1 tenth 1e300 vast inf high 5e-324 tiny", "PFADD hll:small a b c", "PFCOUNT hll:small", "XADD stream * a 1")
	for _, key := range []string{"list:large", "set:small", "zset:large", "hll:small"} {
		script(t, from, "PEXPIREAT "+key+" "+farMs)
	}
	c := rig.Start(t, 3)
	to, url := c.Leader().Dial(), "redis://reader:pass@"+source.addr
	script(t, to, "RPUSH list:small old", "SET zset:large old")

	const summary = "[hash:{1 0 0} list:{2 0 0} set:{2 0 0} stream:{0 0 1} string:{3 0 0} zset:{2 0 0}] [unsupported:1]"
	equal(t, "counts", counts(t, c.Follower().CLI("import", url, "--replace", "--json")), summary)
	equal(t, "keys", script(t, to, "DBSIZE"), ":10")

	questions := []string{"GET string", "HGETALL hash", "ZRANGE zset:large 0 -1 WITHSCORES", "ZRANGE zset:small 0 -1", "ZCOUNT zset:small (0 5e-324",
		"ZRANGEBYSCORE zset:small 0.1 0.1", "ZRANGEBYSCORE zset:small 1e300 1e300", "ZMSCORE zset:small low high"}
	for _, size := range []string{"small", "large"} {
		for _, question := range []string{
			"LRANGE list:? 0 -1", "SMEMBERS set:?", "GET hll:?", "PFCOUNT hll:?", "PFADD hll:? d e f g h i j k", "PFCOUNT hll:? hll:small",
			"PEXPIRETIME list:?", "PEXPIRETIME set:?", "PEXPIRETIME zset:?", "PEXPIRETIME hll:?",
		} {
			questions = append(questions, strings.ReplaceAll(question, "?", size))
		}
	}
	for _, question := range questions {
		ask := func(conn *client.Conn) string {
			answer := pipe(t, conn, strings.Fields(question))[0]
			if strings.HasPrefix(question, "SMEMBERS") {
				slices.SortFunc(answer.Items, func(a, b client.Value) int { return strings.Compare(a.Text, b.Text) })
			}
			return fmt.Sprint(answer)
		}
		if got, want := ask(to), ask(from); got != want {
			t.Errorf("%s: got %.200s, want %.200s", question, got, want)
		}
	}
	expect(t, c.Leader().CLI("verify"), 0)
	rows := c.Follower().MustCLI("export", "--match", "list:small", "--format", "jsonl")
	equal(t, "exported elements", strings.Count(rows, "\n"), 5)
	equal(t, "an exported element", strings.Contains(rows, `"key":"list:small","field":"3","value":"a"`), true)
}
