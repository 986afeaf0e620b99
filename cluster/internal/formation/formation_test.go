package formation

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tally/cluster/internal/members"
	"tally/cluster/internal/timing"
)

func fresh(id string, sees ...string) members.Report {
	return members.Report{NodeID: id, Name: id, Joins: true, Expect: 3, Running: true, Sees: sees}
}

func inCluster(id, cluster, leader string, names ...string) members.Report {
	r := members.Report{NodeID: id, Name: id, PeerAddr: id + ":7379", ClusterID: cluster, Leader: leader, Joins: true, Running: true, Boot: 5}
	for _, name := range names {
		r.Members = append(r.Members, members.Listed{ID: name, Name: name, Boot: 5})
	}
	return r
}

func with(r members.Report, change func(*members.Report)) members.Report { change(&r); return r }

func peersOf(reports ...members.Report) (peers []members.Peer) {
	for _, r := range reports {
		peers = append(peers, members.Peer{Report: r, Seed: "seed:7946"})
	}
	return peers
}

func TestForm(t *testing.T) {
	all := []string{"a", "b", "c"}
	founded := bootstrap(all, "").clusterID
	founder := with(inCluster("b", founded, ""), func(r *members.Report) { r.Founders = all })
	restored := with(inCluster("c", "new", "c"), func(r *members.Report) { r.Restored = true })
	for name, c := range map[string]struct {
		peers    []members.Report
		cluster  string
		founders []string
	}{
		"three agree":                {[]members.Report{fresh("b", all...), fresh("c", all...)}, founded, all},
		"two are too few":            {peers: []members.Report{fresh("b", "a", "b")}},
		"four are too many":          {peers: []members.Report{fresh("b", all...), fresh("c", all...), fresh("d", all...)}},
		"one sees another set":       {peers: []members.Report{fresh("b", all...), fresh("c", "b", "c", "d")}},
		"one expects another number": {peers: []members.Report{fresh("b", all...), with(fresh("c", all...), func(r *members.Report) { r.Expect = 5 })}},
		"a node has state":           {peers: []members.Report{fresh("b", all...), fresh("c", all...), inCluster("d", "x", "")}},
		"a founder's set is adopted": {[]members.Report{founder}, founded, all},
		"a led cluster is joined":    {[]members.Report{inCluster("b", "x", "b"), inCluster("c", "y", "")}, "x", nil},
		"two led clusters":           {peers: []members.Report{inCluster("b", "x", "b"), inCluster("c", "y", "c")}},
		"one has a cluster to join":  {peers: []members.Report{fresh("b", all...), fresh("c")}},
		"the restored one wins":      {[]members.Report{inCluster("b", "old", "b"), restored}, "new", nil},
	} {
		got := decide(fresh("a"), peersOf(c.peers...))
		if got.clusterID != c.cluster || !slices.Equal(got.founders, c.founders) || (got.waiting == "") == (c.cluster == "") {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestObjection(t *testing.T) {
	member := inCluster("a", "x", "b", "a", "b", "c")
	starting := with(member, func(r *members.Report) { r.Running, r.Leader = false, "" })
	wiped := members.Report{NodeID: "a2", Name: "a", ClusterID: "lone", Leader: "a2", Founders: []string{"a2"}, Running: true, Members: []members.Listed{{ID: "a2", Name: "a"}}}
	fellow, stranger := inCluster("b", "x", "b", "a", "b", "c"), inCluster("s", "y", "s", "s")
	for name, c := range map[string]struct {
		self  members.Report
		peers []members.Report
		want  string
	}{
		"all is well":                      {member, []members.Report{fellow}, ""},
		"a copy starts":                    {starting, []members.Report{member}, "is a copy"},
		"the original goes on":             {member, []members.Report{starting}, ""},
		"an old copy":                      {with(starting, func(r *members.Report) { r.Boot = 4 }), []members.Report{fellow}, "old copy"},
		"removed":                          {member, []members.Report{with(fellow, func(r *members.Report) { r.AskerRemoved = true })}, "removed"},
		"a newcomer with a live name":      {fresh("b2"), []members.Report{with(fellow, func(r *members.Report) { r.Name = "b2" })}, "is held"},
		"a newcomer with a dead name":      {with(fresh("c2"), func(r *members.Report) { r.Name = "c" }), []members.Report{fellow}, ""},
		"a wiped founder":                  {wiped, []members.Report{fellow}, "second one"},
		"one with --bootstrap-expect 1":    {with(wiped, func(r *members.Report) { r.Joins, r.Expect = true, 1 }), []members.Report{fellow}, "second one"},
		"its old cluster starts again":     {with(starting, func(r *members.Report) { r.NodeID, r.Name = "b", "b" }), []members.Report{wiped}, ""},
		"its old cluster goes on":          {with(fellow, func(r *members.Report) { r.Leader = "" }), []members.Report{wiped}, ""},
		"a restored node goes on":          {with(wiped, func(r *members.Report) { r.Restored = true }), []members.Report{fellow}, ""},
		"a directory of another cluster":   {starting, []members.Report{stranger}, "another cluster"},
		"a stranger at a member's address": {with(starting, func(r *members.Report) { r.Members = []members.Listed{{PeerAddr: "s:7379"}} }), []members.Report{stranger}, ""},
		"a stranger while it runs":         {with(member, func(r *members.Report) { r.Leader = "" }), []members.Report{stranger}, ""},
		"another cluster name":             {named(starting, "test"), []members.Report{named(fellow, "prod")}, `--cluster-name "prod" and this node has "test"`},
		"the one that runs goes on":        {named(fellow, "prod"), []members.Report{named(starting, "test")}, ""},
		"no cluster name":                  {starting, []members.Report{named(fellow, "prod")}, ""},
		"a stranger beside fellows":        {starting, []members.Report{fellow, stranger}, ""},
	} {
		err := objection(c.self, peersOf(c.peers...))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func named(r members.Report, name string) members.Report { r.ClusterName = name; return r }

func TestAnEmptyNodeEntersOnlyTheClusterThatWasMeant(t *testing.T) {
	all, prod := []string{"a", "b", "c"}, named(inCluster("p", "prod", "p", "a"), "prod")
	caller := members.Peer{Report: prod}
	if got := decide(fresh("a"), []members.Peer{caller}); got.clusterID != "" || !strings.Contains(got.waiting, "--join") {
		t.Errorf("found by a cluster that its --join doesn't lead to: %+v", got)
	}
	if got := decide(fresh("a"), append(peersOf(fresh("b", all...), fresh("c", all...)), caller)); !slices.Equal(got.founders, all) {
		t.Errorf("bootstrapping beside such a cluster: %+v", got)
	}
	if got := decide(named(fresh("a"), "test"), peersOf(prod)); got.clusterID != "" || !strings.Contains(got.waiting, "--cluster-name") {
		t.Errorf("led to a cluster of another name: %+v", got)
	}
	if got := decide(fresh("a"), peersOf(prod)); got.clusterID != "prod" || got.clusterName != "prod" {
		t.Errorf("without a name: %+v", got)
	}
	if ids, _ := sees(fresh("a"), peersOf(prod, fresh("b", all...))); ids != nil {
		t.Errorf("with a cluster to join, it offers to bootstrap with %v", ids)
	}
}

func TestAClashOfNamesBetweenMembersCountsOnlyIfItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		replacement := with(inCluster("a2", "x", "b"), func(r *members.Report) { r.Name, r.StartedMs = "a", 2 })
		replaced := peersOf(with(inCluster("a", "x", ""), func(r *members.Report) { r.StartedMs = 1 }))
		f := &Formation{config: Config{Timing: timing.Default()}}
		for _, lastRound := range []struct {
			peers []members.Peer
			want  error
		}{{nil, nil}, {replaced, errNameTaken}} {
			if err := f.Check(members.View{Self: replacement, Peers: replaced}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(f.config.Timing.Gone)
			if err := f.Check(members.View{Self: replacement, Peers: lastRound.peers}); !errors.Is(err, lastRound.want) {
				t.Errorf("got %v, want %v", err, lastRound.want)
			}
		}
		newcomer := with(fresh("a3"), func(r *members.Report) { r.Name = "a" })
		if err := new(Formation).Check(members.View{Self: newcomer, Peers: replaced}); !errors.Is(err, errNameTaken) {
			t.Errorf("a newcomer got %v", err)
		}
	})
}
