package resp

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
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

func TestABackendThatNamesNoMasterStillMovesSubscribers(t *testing.T) {
	n := start(t, impatient)
	asker, listener, modern := n.dial(), n.dial(), n.dial()
	asker.check("SENTINEL GET-MASTER-ADDR-BY-NAME billing", `["a", "1"]`)
	listener.check("SUBSCRIBE +switch-master", `["subscribe", "+switch-master", :1]`)
	modern.check("HELLO 3;PSUBSCRIBE +sw* other;INCR n", "%[...", `>["psubscribe", "+sw*", :1]`, `>["psubscribe", "other", :2]`, ":1")
	expectSwitch := func(move string) {
		t.Helper()
		for _, name := range []string{"tally", "mymaster", "billing"} {
			listener.expect(`["message", "+switch-master", "` + name + " " + move + `"]`)
			modern.expect(`>["pmessage", "+sw*", "+switch-master", "` + name + " " + move + `"]`)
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

func TestEveryReplyNamesTheAgreedMaster(t *testing.T) {
	n := start(t, Config{})
	n.with(func() { n.status.MasterID = "id-c" })
	n.dial().check("SENTINEL get-master-addr-by-name any;SENTINEL MASTER any;SENTINEL MASTERS;ROLE",
		`["::3", "3"]`,
		`["name", "any", "ip", "::3", "port", "3", "runid", "id-c", "flags", "master", ...`,
		`[["name", "tally", "ip", "::3", "port", "3", ...`,
		`["master", ...`) // since it takes writes all the same
}

func TestSubscribersHearEachSpellingAndNothingNeedless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, dial := startOnPipes(t, Config{})
		set := func(masterID string, cServes bool, lasting time.Duration) {
			n.with(func() {
				n.status.MasterID = masterID
				n.status.Peers = []Peer{{ID: "id-c", ClientAddr: "c:3", Serving: cServes}}
			})
			time.Sleep(lasting)
		}
		set("id-c", true, time.Second)
		listener := dial()
		listener.send("PSUBSCRIBE switch-master [-+]sdown +switch-master") // the first two are node-redis's
		listener.expect(times(3, `["psubscribe", ...`)...)
		const sdown = `["pmessage", "[-+]sdown", "%ssdown", "master %s %s"]`
		expectAbout := func(sign, addr string) {
			t.Helper()
			listener.expect(fmt.Sprintf(sdown, sign, "tally", addr), fmt.Sprintf(sdown, sign, "mymaster", addr))
		}

		set("", false, 2*time.Second) // an election
		set("id-c", true, time.Second)
		listener.check("PING", `["pong", ""]`)

		set("id-c", false, 3*time.Second)
		expectAbout("+", "c 3")
		set("id-c", true, time.Second)
		expectAbout("-", "c 3")

		set("id-a", false, time.Second)
		for _, name := range []string{"tally", "mymaster"} {
			listener.expect(fmt.Sprintf(sdown, "+", name, "c 3"),
				`["pmessage", "+switch-master", "+switch-master", "`+name+` c 3 a 1"]`,
				`["pmessage", "switch-master", "switch-master", "`+name+` c 3 a 1"]`)
		}
		listener.check("PING", `["pong", ""]`)
	})
}

func TestAStoppingMasterServesUntilOtherNodesHaveToldTheirClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, dial := startOnPipes(t, Config{})
		n.with(func() { n.status.MasterID = "id-a" })
		c := dial()
		c.check("SENTINEL get-master-addr-by-name tally", `["a", "1"]`)
		n.with(func() { n.status.MasterID = "id-c" })
		done := make(chan error)
		go func() { done <- n.shutDown() }()
		time.Sleep(handOverHeadStart - time.Millisecond)
		c.check("INCR n;SENTINEL get-master-addr-by-name tally", ":1", `["::3", "3"]`)
		dial().check("INCR n", ":2")
		c.expectEnd()
		must(t, <-done)
	})
}

func TestANodeAnswersAsAReplicaAfterARequestTimeoutWithoutQuorum(t *testing.T) {
	n := start(t, Config{})
	c := n.dial()
	expectRole := func(withoutQuorumFor time.Duration, role, hello, info string) {
		t.Helper()
		n.with(func() { n.status.WithoutQuorumFor = withoutQuorumFor })
		c.check("ROLE", role)
		if got := c.ask("HELLO").String(); !strings.Contains(got, `"role", "`+hello+`"`) {
			t.Errorf("HELLO gives %s", got)
		}
		if got := c.ask("INFO replication").Text; !strings.HasPrefix(got, "# Replication\r\n"+info) {
			t.Errorf("INFO gives %q", got)
		}
	}
	expectRole(defaultRequestTimeout-1, `["master", :42, []]`, "master", "role:master\r\n")
	expectRole(defaultRequestTimeout, `["slave", "::3", :3, "connect", :-1]`, "replica",
		"role:slave\r\nmaster_host:::3\r\nmaster_port:3\r\nmaster_link_status:down\r\n")
	n.with(func() { n.status.Peers = nil })
	expectRole(time.Hour, `["slave", "?", :0, "connect", :-1]`, "replica", "role:slave\r\n")
	expectRole(0, `["master", :42, []]`, "master", "role:master\r\n")
}
