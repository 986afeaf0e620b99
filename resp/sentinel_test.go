package resp

import (
	"strings"
	"testing"
)

func TestSentinelNamesThisNodeUnderAnyName(t *testing.T) {
	c := start(t, Config{}).dial()
	c.check("SENTINEL get-master-addr-by-name any;SENTINEL MASTER any;SENTINEL MASTERS;SENTINEL REPLICAS any;SENTINEL SENTINELS any",
		`["a", "1"]`,
		`["name", "any", "ip", "a", "port", "1", "runid", "id-a", "flags", "master", ...`,
		`[["name", "tally", "ip", "a", ...`,
		`[]`,
		`[["name", "b", "ip", "b", "port", "2", "runid", "id-b", "flags", "s_down,sentinel"], `+
			`["name", "c", "ip", "::3", "port", "3", "runid", "id-c", "flags", "sentinel"]]`)
}

func TestSubscribersFollowTheQuorum(t *testing.T) {
	n := start(t, impatient)
	asker, listener, modern := n.dial(), n.dial(), n.dial()
	asker.check("SENTINEL GET-MASTER-ADDR-BY-NAME billing", `["a", "1"]`)
	listener.check("SUBSCRIBE +switch-master", `["subscribe", "+switch-master", :1]`)
	modern.check("HELLO 3;PSUBSCRIBE +s* other;INCR n", "%[...", `>["psubscribe", "+s*", :1]`, `>["psubscribe", "other", :2]`, ":1")
	expectSwitch := func(move string) {
		t.Helper()
		for _, name := range []string{"tally", "mymaster", "billing"} {
			listener.expect(`["message", "+switch-master", "` + name + " " + move + `"]`)
			modern.expect(`>["pmessage", "+s*", "+switch-master", "` + name + " " + move + `"]`)
		}
	}

	n.with(func() { n.status.Serving = false })
	expectSwitch("a 1 ::3 3")
	asker.check("SENTINEL GET-MASTER-ADDR-BY-NAME billing", `["::3", "3"]`)

	n.with(func() { n.status.Peers = n.status.Peers[:1] })
	expectSwitch("::3 3 b 2")
	asker.check("SENTINEL GET-MASTER-ADDR-BY-NAME billing", "nil-array")
	if got := asker.ask("SENTINEL MASTER billing").String(); !strings.Contains(got, `"s_down,master"`) {
		t.Errorf("with no node serving, the master is %s", got)
	}

	n.with(func() { n.status.Serving = true })
	expectSwitch("b 2 a 1")

	must(t, n.shutDown())
	expectSwitch("a 1 b 2")
	listener.expectEnd()
}

func TestSubscriptionsAreBounded(t *testing.T) {
	c := start(t, Config{}).dial()
	c.check("SUBSCRIBE"+strings.Repeat(" x", maxSubscriptions+1), "-ERR the limit is ...")
	c.check("PSUBSCRIBE "+strings.Repeat("x", maxTopicBytes+1)+";PING", "-ERR the limit is ...", "+PONG")
}
