package perf

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"tally/internal/client"
	"tally/internal/redistest"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

const slidingLogScript = `local now, window = tonumber(ARGV[1]), tonumber(ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[3]) then return 0 end
redis.call('ZADD', KEYS[1], now, ARGV[4])
redis.call('PEXPIRE', KEYS[1], window)
return 1`

// slidingLog has a window so short that most calls remove an entry, and a limit so high that all add one.
func slidingLog(t *testing.T) []finding {
	const logs, windowMs, limit = 1000, "1000", "100"
	limiter := func(name, addr string, wait bool) repeater {
		sha, err := dial(t, addr).Do("SCRIPT", "LOAD", slidingLogScript)
		if err != nil {
			t.Fatal(err)
		}
		return repeater{t, name, addr, func(random *rand.Rand) [][]string {
			key, now, id := "log:"+strconv.Itoa(random.IntN(logs)), strconv.FormatInt(time.Now().UnixMilli(), 10), strconv.FormatUint(random.Uint64(), 36)
			return [][]string{{"EVALSHA", sha.Text, "1", key, now, windowMs, limit, id}}
		}, 1, wait}
	}
	rates := alternate(limiter("Tally", startLeader(t), false), limiter("peer", newPeer(t).counters.Server.Addrs[0], true),
		repeater{t, "plain INCR", startLeader(t), func(random *rand.Rand) [][]string {
			return [][]string{{"INCR", "counter:" + strconv.Itoa(random.IntN(spreadKeys))}}
		}, 1, false})
	const what = "Sliding-log limiter by EVALSHA, 50 clients"
	detail := "limiter " + rates[0].perSecond()
	return []finding{
		{what, "≥ 0.5× plain INCR", rates[0].over(rates[2]).spread("×"), detail + ", plain INCR " + rates[2].perSecond()},
		{what, "≥ 1× replicated Redis", rates[0].over(rates[1]).spread("×"), detail + ", the same script on replicated Redis " + rates[1].perSecond()},
	}
}

func incrAgainstRelease1(t *testing.T) []finding {
	old := rig.New(t, 3)
	for _, n := range old.Nodes {
		n.Binary = rig.Release1(t)
	}
	old.Start()
	old.WaitVoters(3)
	now, before := plainIncr(t, "this release", startLeader(t)), plainIncr(t, "release 1", old.Leader().Addr())
	return []finding{compare("Plain INCR, 50 clients, pipelines of 16", "1", now.with(50, 16), before.with(50, 16))}
}

// A collectionType says how to add the member of a number.
type collectionType struct {
	name, command string
	words         func(i int) []string
}

func memberName(i int) string { return fmt.Sprintf("user:%07d", i) }

var (
	sortedSets  = collectionType{"sorted set", "ZADD", func(i int) []string { return []string{strconv.Itoa(i * 7919 % 1_000_003), memberName(i)} }}
	sets        = collectionType{"set", "SADD", func(i int) []string { return []string{memberName(i)} }}
	integerSets = collectionType{"set of integers", "SADD", func(i int) []string { return []string{strconv.Itoa(i)} }}
	lists       = collectionType{"list", "LPUSH", func(i int) []string { return []string{memberName(i)} }}
)

func (c collectionType) key(size, number int) string {
	return fmt.Sprintf("%s:%d:%d", strings.ToLower(c.command), size, number)
}

// fill makes count collections of a size.
func (c collectionType) fill(t *testing.T, conn *client.Conn, count, size int) {
	const membersPerCommand, membersPerPipeline = 1000, 10_000
	var commands [][]string
	for number := range count {
		for from := 0; from < size; from += membersPerCommand {
			command := []string{c.command, c.key(size, number)}
			to := min(from+membersPerCommand, size)
			for i := from; i < to; i++ {
				command = append(command, c.words(number+i)...)
			}
			commands = append(commands, command)
			if len(commands)*min(size, membersPerCommand) >= membersPerPipeline || number == count-1 && to == size {
				if err := exchange(conn, commands); err != nil {
					t.Fatal(err)
				}
				commands = nil
			}
		}
	}
}

// tenTimesTheMembers uses pipelines, so that the commands' own time shows. Every turn leaves the size as it was.
func tenTimesTheMembers(t *testing.T) (found []finding) {
	addr, sizes := startLeader(t), []int{*members, *members / 10}
	for _, c := range []collectionType{sortedSets, sets, lists} {
		for _, size := range sizes {
			c.fill(t, dial(t, addr), 1, size)
		}
	}
	for _, row := range []struct {
		what string
		of   collectionType
		turn func(key string, size int, random *rand.Rand) [][]string
	}{
		{"ZADD", sortedSets, func(key string, size int, random *rand.Rand) [][]string {
			return [][]string{{"ZADD", key, strconv.Itoa(random.IntN(1_000_000)), memberName(random.IntN(size))}}
		}},
		{"ZRANK", sortedSets, func(key string, size int, random *rand.Rand) [][]string {
			return [][]string{{"ZRANK", key, memberName(random.IntN(size))}}
		}},
		{"SADD after SREM", sets, func(key string, size int, random *rand.Rand) [][]string {
			name := memberName(random.IntN(size))
			return [][]string{{"SREM", key, name}, {"SADD", key, name}}
		}},
		{"LPUSH with LTRIM", lists, func(key string, size int, random *rand.Rand) [][]string {
			return [][]string{{"LPUSH", key, memberName(random.IntN(size))}, {"LTRIM", key, "0", strconv.Itoa(size - 1)}}
		}},
	} {
		var sides []repeater
		for _, size := range sizes {
			key := row.of.key(size, 0)
			turn := func(random *rand.Rand) [][]string { return row.turn(key, size, random) }
			sides = append(sides, repeater{t, humanize.Comma(int64(size)) + " members", addr, turn, 16, false})
		}
		found = append(found, compareUnchecked(row.what+" on "+sides[0].name+", rate with pipelines of 16", "0.5", sides...))
	}
	return found
}

// memoryOfCollections sets the growth of a node's live heap against that of Redis's used_memory.
func memoryOfCollections(t *testing.T) (found []finding) {
	const smallSize = 5
	measure := func(c collectionType, count, size int) {
		cluster, redis := rig.Start(t, 1), dial(t, redistest.Start(t))
		defer cluster.Kill()
		node := cluster.Leader()
		tallyBytes, redisBytes := -gauge.LiveHeapBytes(t, node), -usedMemory(t, redis)
		c.fill(t, dial(t, node.Addr()), count, size)
		c.fill(t, redis, count, size)
		tallyBytes, redisBytes = tallyBytes+gauge.LiveHeapBytes(t, node), redisBytes+usedMemory(t, redis)
		total := float64(count * size)
		found = append(found, finding{
			fmt.Sprintf("Memory for %s × a %s with %s members", humanize.Comma(int64(count)), c.name, humanize.Comma(int64(size))),
			"≤ 2× Redis", fmt.Sprintf("%.2f×", tallyBytes/redisBytes),
			fmt.Sprintf("for each member, Tally %.1f bytes, Redis %.1f bytes", tallyBytes/total, redisBytes/total),
		})
	}
	for _, c := range []collectionType{sortedSets, sets, integerSets, lists} {
		measure(c, *members/smallSize, smallSize)
		measure(c, 1, *members)
	}
	return found
}

func usedMemory(t *testing.T, redis *client.Conn) float64 {
	info, err := redis.Do("INFO", "memory")
	var used float64
	if _, rest, _ := strings.Cut(info.Text, "used_memory:"); err == nil {
		_, err = fmt.Sscan(rest, &used)
	}
	if err != nil {
		t.Fatal(err)
	}
	return used
}
