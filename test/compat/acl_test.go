package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"tally/internal/client"
	"tally/internal/redistest"
	"tally/internal/reply"
	"tally/internal/transcript"
	"tally/test/internal/rig"
)

const keptForAdmins = "admin dangerous"

// ownCategories has the commands that Redis 7.0 lacks, or puts elsewhere.
var ownCategories = map[string]string{
	keptForAdmins: "flushdb flushall script|flush unseal unsealprefix amend journal|create journal|drop " +
		"tally|member tally|leader tally|backup tally|audit tally|verify",
	"write string fast":        "increx delex",
	"write string slow":        "msetex",
	"write hash fast":          "hsetex hgetex hgetdel hexpire hpexpire hexpireat hpexpireat hpersist",
	"read hash fast":           "httl hpttl hexpiretime hpexpiretime",
	"write slow":               "once atomic seal sealprefix",
	"read stream slow":         "history",
	"read fast":                "receipt sealed",
	"read slow":                "sealedprefixes journal|list tally|export",
	"slow":                     "tally sentinel journal journal|help",
	"slow blocking connection": "wait waitaof",
	"slow connection": "client|setinfo client|no-touch tally|status tally|help sentinel|get-master-addr-by-name sentinel|master " +
		"sentinel|masters sentinel|sentinels sentinel|replicas sentinel|slaves sentinel|myid sentinel|help",
}

// movingKeys has calls whose keys, marked KEY, a key range doesn't give, or whose options change what they need.
var movingKeys = []string{
	"eval s 2 KEY KEY", "evalsha s 1 KEY", "eval_ro s 1 KEY", "evalsha_ro s 2 KEY KEY", "lmpop 2 KEY KEY LEFT",
	"zmpop 2 KEY KEY MIN", "sintercard 2 KEY KEY", "zintercard 2 KEY KEY", "zunion 2 KEY KEY", "zinter 2 KEY KEY", "zdiff 2 KEY KEY",
	"zunionstore KEY 2 KEY KEY", "zinterstore KEY 2 KEY KEY", "zdiffstore KEY 2 KEY KEY",
	"set KEY 1 GET", "bitfield KEY GET u8 0", "bitfield KEY INCRBY u8 0 1", "zadd KEY 1 incr",
}

// ownKeys has the calls that Redis 7.0 can't judge, or judges otherwise. A key is marked with what it needs.
var ownKeys = []string{
	"increx RW", "msetex 2 W 1 W 1", "delex W", "delex RW IFEQ 1", "set RW 1 IFEQ 1", "zadd RW XX INCR 1 m", "bitfield R",
	"hsetex W FIELDS 1 f 1", "hgetex RW FIELDS 1 f", "hgetdel RW FIELDS 1 f", "hpersist W FIELDS 1 f",
	"hexpire W 1 FIELDS 1 f", "hpexpire W 1 FIELDS 1 f", "hexpireat W 1 FIELDS 1 f", "hpexpireat W 1 FIELDS 1 f",
	"httl R FIELDS 1 f", "hpttl R FIELDS 1 f", "hexpiretime R FIELDS 1 f", "hpexpiretime R FIELDS 1 f",
	"once RW EX 1 AS t COPY R W", "receipt R", "atomic 2 GET R 2 DEL W", "once RW ATOMIC 2 INCR RW",
	"history R", "seal RW", "sealed ANY", "unseal W", "sealprefix W", "unsealprefix W", "amend why COPY R W", "journal create name W",
}

// grants has a key for each access that the test's user can have.
var grants = []string{"none:k", "R:k", "W:k", "RW:k"}

type judges struct{ redis, tally transcript.Session }

func startJudges(t *testing.T) judges {
	j := judges{transcript.Connect(t, redistest.Start(t)), transcript.Connect(t, rig.StartNode(t).Addr())}
	for _, server := range []transcript.Session{j.redis, j.tally} {
		if got := server.Do("ACL", "SETUSER", "u", "+@all", "%R~R:*", "%W~W:*", "~RW:*").String(); got != "+OK" {
			t.Fatal(got)
		}
	}
	return j
}

func texts(list client.Value) (all []string) {
	for _, item := range list.Items {
		all = append(all, strings.TrimPrefix(item.Text, "@"))
	}
	return all
}

func categoriesByCommand(server transcript.Session) map[string]string {
	byCommand := map[string]string{}
	for _, category := range texts(server.Do("ACL", "CAT")) {
		for _, name := range texts(server.Do("ACL", "CAT", category)) {
			byCommand[name] = strings.TrimSpace(byCommand[name] + " " + category)
		}
	}
	return byCommand
}

func TestEveryCommandHasRedissCategories(t *testing.T) {
	j := startJudges(t)
	got, want := categoriesByCommand(j.tally), categoriesByCommand(j.redis)
	for categories, names := range ownCategories {
		for name := range strings.FieldsSeq(names) {
			if want[name] = categories; got[name] == "" {
				t.Errorf("%s is no command", name)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if got[name] != want[name] {
			t.Errorf("%s is in %q, want %q", name, got[name], want[name])
		}
	}
	for _, name := range texts(j.tally.Do("COMMAND", "LIST")) {
		if shown := strings.Join(texts(j.tally.Do("COMMAND", "INFO", name).Items[0].Items[6]), " "); shown == "" || shown != got[name] {
			t.Errorf("COMMAND INFO has %s in %q, and ACL CAT in %q", name, shown, got[name])
		}
	}
}

// callOf makes a call from a row of COMMAND INFO. It gives nil if the keys move.
func callOf(row client.Value) (call []string) {
	arity, first, last, step := row.Items[1].Int, row.Items[3].Int, row.Items[4].Int, row.Items[5].Int
	if slices.Contains(texts(row.Items[2]), "movablekeys") {
		return nil
	}
	words := max(arity, -arity)
	if last < 0 {
		words, last = words+step, words+step+last
	}
	call = append([]string{row.Items[0].Text}, slices.Repeat([]string{"1"}, int(words)-1)...)
	for at := first; at > 0 && at <= last; at += step {
		call[at] = "KEY"
	}
	return call
}

func hasKeys(row client.Value) bool {
	return row.Kind != reply.KindNull && (row.Items[3].Int > 0 || slices.Contains(texts(row.Items[2]), "movablekeys"))
}

// needs finds by ACL DRYRUN what a call needs of each key, and writes that in the key's place.
func needs(t *testing.T, server transcript.Session, call []string, isKey func(word string) bool) string {
	found := slices.Clone(call)
	for at, word := range call {
		if !isKey(word) {
			continue
		}
		var allowed []string
		for _, key := range grants {
			tried := slices.Clone(call)
			for i := range tried {
				if isKey(tried[i]) {
					tried[i] = "RW:k"
				}
			}
			tried[at] = key
			switch verdict := server.Do(append([]string{"ACL", "DRYRUN", "u"}, tried...)...); verdict.Kind {
			case reply.KindError:
				t.Errorf("%q: %v", tried, verdict)
			case reply.KindStatus:
				allowed = append(allowed, key)
			}
		}
		found[at] = fmt.Sprint(allowed)
		if need, ok := map[string]string{"[R:k W:k RW:k]": "ANY", "[R:k RW:k]": "R", "[W:k RW:k]": "W", "[RW:k]": "RW"}[found[at]]; ok {
			found[at] = need
		}
	}
	return strings.Join(found, " ")
}

func TestEveryCommandNeedsWhatRedissDoesOfItsKeys(t *testing.T) {
	j, judged := startJudges(t), map[string]bool{}
	compare := func(call []string) {
		isKey := func(word string) bool { return word == "KEY" }
		if got, want := needs(t, j.tally, call, isKey), needs(t, j.redis, call, isKey); got != want {
			t.Errorf("%s, want %s", got, want)
		}
		judged[call[0]] = true
	}
	for _, want := range ownKeys {
		call := strings.Fields(want)
		if got := needs(t, j.tally, call, func(word string) bool { return slices.Contains([]string{"ANY", "R", "W", "RW"}, word) }); got != want {
			t.Errorf("%s, want %s", got, want)
		}
		judged[call[0]] = true
	}
	for _, line := range movingKeys {
		if call := strings.Fields(line); hasKeys(j.tally.Do("COMMAND", "INFO", call[0]).Items[0]) {
			compare(call)
		}
	}
	for _, name := range texts(j.tally.Do("COMMAND", "LIST")) {
		ours, theirs := j.tally.Do("COMMAND", "INFO", name).Items[0], j.redis.Do("COMMAND", "INFO", name).Items[0]
		if slices.Contains(texts(ours.Items[6]), "stream") {
			continue // a journal's name is no key
		}
		if hasKeys(theirs) && callOf(theirs) != nil {
			compare(callOf(theirs))
		}
		if (hasKeys(ours) || hasKeys(theirs)) && !judged[name] {
			t.Errorf("%s has keys, and no call in this test", name)
		}
	}
}

func TestACLTranscriptsThroughAFollower(t *testing.T) {
	addr := rig.Start(t, 3).Follower().Addr()
	transcript.RunFiles(t, "../../resp/testdata/users.cases", func(t *testing.T) transcript.Session { return transcript.Connect(t, addr) })
}
