package admin

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tally/cluster"
)

const markup = `<img src=x onerror="alert(1)">`

func degradedNode() *fakeNode {
	status := cluster.Status{
		ID: "1", Name: markup, Role: "leader", Leader: markup, Voters: 3, LiveVoters: 2, Serving: true, FreeDiskBytes: 4096,
		Warnings: []string{markup}, ClusterName: markup, MasterID: "2",
		Members: []cluster.MemberStatus{
			{ID: "1", Name: markup, Role: RoleLeader, ClientAddr: markup, Version: markup, Reachable: true, Serving: true, CaughtUp: true},
			{ID: "2", Name: "twin", Role: RoleVoter, Reachable: true, Lag: 12},
			{ID: "3", Name: "twin", Role: RoleVoter},
		},
	}
	status.State.Databases[2].Keys = 1234
	status.State.OnceIDs, status.State.OnceRepeats, status.State.OnceConflicts = 5, 6, 7
	status.State.OnceIDsInMemory, status.LedgerDiskBytes = 2, 3072
	status.State.Journals, status.State.JournalRecords = 8, 9
	status.Members[1].SnapshotSentBytes, status.Members[1].SnapshotBytes = 10, 100
	return &fakeNode{status: status}
}

func fetch(a *Admin, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	a.Handler().ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

func TestRoutes(t *testing.T) {
	serving := newAdmin(t, degradedNode())
	alone := newAdmin(t, &fakeNode{status: cluster.Status{Unready: "no leader"}})
	for _, c := range []struct {
		admin        *Admin
		method, path string
		code         int
		holds        []string
	}{
		{serving, "GET", "/readyz", 200, []string{"ok"}},
		{alone, "GET", "/readyz", 503, []string{"no leader"}},
		{alone, "GET", "/healthz", 200, []string{"ok"}},
		{alone, "GET", "/", 200, []string{"Not serving", "no leader"}},
		{alone, "GET", "/status.json", 200, []string{`"members":[]`, `"warnings":[]`}},
		{serving, "GET", "/", 200, []string{"Serving, degraded", "2 of 3 voters", "1,234", ">unreachable<", ">unready<"}},
		{serving, "GET", "/", 200, []string{"master <bdi>twin<", `"Caught up">yes<`, `"warn">no<`}},
		{serving, "GET", "/status.json", 200, []string{`"cluster_name":"\u003cimg`, `"master":"twin"`, `"caught_up":true`, `"caught_up":false`}},
		{serving, "GET", "/status.json", 200, []string{`"once_ids":5`, `"once_ids_in_memory":2`, `"ledger_disk_bytes":3072`, `"journals":8`, `"journal_records":9`}},
		{serving, "GET", "/", 200, []string{"3.0 KiB in the ledger"}},
		{serving, "GET", "/metrics", 200, []string{
			"\ntally_journals 8\n", "\ntally_journal_records 9\n",
			"\ntally_once_ids_in_memory 2\n", "\ntally_ledger_disk_bytes 3072\n", `tally_member_snapshot_remaining_bytes{id="2",member="twin"} 90`,
			"\ntally_serving 1\n", "\ntally_leader 1\n", "\ntally_members 3\n", "\ntally_failures_tolerated 0\n",
			"\ntally_keys{db=\"2\"} 1234\n", "\ntally_free_disk_bytes 4096\n", "\ntally_once_ids 5\n",
			"\ntally_once_repeats_total 6\n", "\ntally_once_conflicts_total 7\n", "\ngo_goroutines ",
			`tally_member_caught_up{id="2",member="twin"} 0`,
			`tally_member_lag_entries{id="2",member="twin"} 12`, `tally_member_reachable{id="3",member="twin"} 0`,
		}},
		{serving, "GET", "/page/status.html", 404, nil},
		{serving, "POST", "/", 405, nil},
		{serving, "DELETE", "/metrics", 405, nil},
	} {
		response := fetch(c.admin, c.method, c.path)
		if response.Code != c.code || !strings.HasPrefix(response.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s %s: status %d, headers %v", c.method, c.path, response.Code, response.Header())
		}
		for _, text := range c.holds {
			if !strings.Contains(response.Body.String(), text) {
				t.Errorf("%s %s lacks %q", c.method, c.path, text)
			}
		}
	}
}

func TestPageKeepsNamesAsTextAndLoadsOnlyItsOwnFiles(t *testing.T) {
	a := newAdmin(t, degradedNode())
	page := fetch(a, "GET", "/").Body.String()
	if strings.Contains(page, "<img src=x") || !strings.Contains(page, "&lt;img src=x") {
		t.Errorf("a name is not escaped:\n%s", page)
	}
	links := regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(page, -1)
	if len(links) == 0 {
		t.Fatal("found no links")
	}
	for _, link := range links {
		if code := fetch(a, "GET", "/"+link[1]).Code; code != http.StatusOK {
			t.Errorf("%s is not a route: status %d", link[1], code)
		}
	}
}

func TestMembersAreListedByNameWhateverTheNodesOrder(t *testing.T) {
	for _, order := range []string{"a1 b9 b2 c3", "c3 b9 a1 b2", "b9 b2 c3 a1"} {
		node := &fakeNode{}
		for id := range strings.FieldsSeq(order) {
			node.status.Members = append(node.status.Members, cluster.MemberStatus{ID: id, Name: id[:1]})
		}
		var got []string
		for _, member := range newAdmin(t, node).status().Members {
			got = append(got, member.ID)
		}
		if strings.Join(got, " ") != "a1 b9 b2 c3" {
			t.Errorf("%s became %v", order, got)
		}
	}
}

func TestAMemberThatAnswersButIsBehindDegradesThePage(t *testing.T) {
	node := &fakeNode{status: cluster.Status{Serving: true, Members: []cluster.MemberStatus{{Reachable: true, Serving: true}}}}
	if page := fetch(newAdmin(t, node), "GET", "/").Body.String(); !strings.Contains(page, "Serving, degraded") {
		t.Error(page)
	}
}

func TestPlotFollowsTheCommandRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total atomic.Uint64
		a := New(&fakeNode{}, func() uint64 { return total.Add(1500) }, prometheus.NewRegistry(), "")
		defer a.Close()
		time.Sleep(2 * rateSamples * time.Second)
		synctest.Wait()
		got := newPlot(a.rates.recent())
		if got.Now != 1500 || got.Top != 2000 || !strings.HasPrefix(got.Line, "1,25.0 2,25.0 ") || !strings.HasSuffix(got.Line, " 300,25.0") {
			t.Errorf("got %+v", got)
		}
	})
}
