package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"

	"tally/cluster"
	"tally/fsm"
	"tally/internal/client"
	"tally/snapshot"
)

type fakeNode struct {
	status  cluster.Status
	err     error
	digests []cluster.Digest
	calls   []string
	state   *fsm.Machine // nil for an empty one
}

func (n *fakeNode) note(call string) error { n.calls = append(n.calls, call); return n.err }

func (n *fakeNode) Status() cluster.Status                       { return n.status }
func (n *fakeNode) Remove(_ context.Context, name string) error  { return n.note("remove " + name) }
func (n *fakeNode) Promote(_ context.Context, name string) error { return n.note("promote " + name) }
func (n *fakeNode) Demote(_ context.Context, name string) error  { return n.note("demote " + name) }
func (n *fakeNode) TransferLeader(_ context.Context, name string) error {
	return n.note("transfer " + name)
}
func (n *fakeNode) Snapshot(context.Context) (*fsm.Snapshot, error) {
	return cmp.Or(n.state, fsm.New()).Snapshot(), n.err
}
func (n *fakeNode) Audit(context.Context, string, ...string) error { return n.err }
func (n *fakeNode) Verify(context.Context) (uint64, []cluster.Digest, error) {
	return 7, n.digests, n.err
}

func newAdmin(t *testing.T, node Node) *Admin {
	a := New(node, func() uint64 { return 0 }, prometheus.NewRegistry(), "1.2.3")
	t.Cleanup(a.Close)
	return a
}

func words(line string) [][]byte { return bytes.Fields([]byte(line)) }

func ask(t *testing.T, a *Admin, admin bool, line string) []client.Value {
	t.Helper()
	var out bytes.Buffer
	if err := a.Command(t.Context(), words(line), admin, &out); err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	replies, err := client.Parse(out.Bytes())
	if err != nil || len(replies) == 0 {
		t.Fatalf("%s gave %q: %v", line, out.Bytes(), err)
	}
	return replies
}

func TestOnlyTheAdminChangesOrBacksUp(t *testing.T) {
	node := &fakeNode{}
	a := newAdmin(t, node)
	restricted := []string{"member remove a", "MEMBER PROMOTE b", "Member Demote c", "leader transfer d", "leader transfer", "backup"}
	for _, line := range restricted {
		if got := ask(t, a, false, line); len(got) != 1 || !strings.HasPrefix(got[0].String(), "-NOPERM ") || node.calls != nil {
			t.Errorf("%s gave %v and called %v", line, got, node.calls)
		}
	}
	for _, line := range append(restricted, "status", "verify", "export", "help") {
		if got := ask(t, a, slices.Contains(restricted, line), line); got[len(got)-1].String()[0] == '-' {
			t.Errorf("%s gave %v", line, got)
		}
	}
	if want := []string{"remove a", "promote b", "demote c", "transfer d", "transfer "}; !slices.Equal(node.calls, want) {
		t.Errorf("called %q, want %q", node.calls, want)
	}
}

func TestAnExportThatRequiresSealsIsRefusedForAnOpenKey(t *testing.T) {
	var request fsm.Request
	request.Add(words("MSET nov:a 1 dec:a 2"))
	request.Add(words("SEALPREFIX nov:"))
	node := &fakeNode{state: fsm.New()}
	for i, proposal := range [][]byte{
		fsm.Registration{Member: fsm.Member{ID: "a", Name: "a", Level: fsm.Level, Boot: 1}, Origin: 1}.Encode(),
		fsm.RaiseLevel(fsm.Level),
		fsm.Batch{Origin: 1, Sequence: 1, Requests: []*fsm.Request{&request}}.Encode(),
	} {
		if _, err := node.state.Apply(uint64(i+1), fsm.Stamp{TimeMs: 1}.Entry(proposal)); err != nil {
			t.Fatal(err)
		}
	}
	a := newAdmin(t, node)
	if got := ask(t, a, false, "export format csv db 0 match nov:* require sealed"); !strings.Contains(fmt.Sprint(got), "0,nov:a,,1,,true") {
		t.Errorf("the sealed period gave %v", got)
	}
	if got := ask(t, a, false, "export require sealed"); len(got) != 1 || got[0].String() != `-REFUSED the key "dec:a" in database 0 is not sealed` {
		t.Errorf("all keys gave %v", got)
	}
}

func TestErrors(t *testing.T) {
	for _, c := range []struct {
		line string
		err  error
		want string
	}{
		{"", nil, "-ERR wrong number of arguments for 'tally' command"},
		{"member", nil, "-ERR unknown subcommand 'member'. Try TALLY HELP."},
		{"member list", nil, "-ERR unknown subcommand 'member list'. Try TALLY HELP."},
		{"colour red", nil, "-ERR unknown subcommand 'colour'. Try TALLY HELP."},
		{"help me", nil, "-ERR wrong number of arguments for 'tally|help' command"},
		{"member remove", nil, "-ERR wrong number of arguments for 'tally|member remove' command"},
		{"status now", nil, "-ERR wrong number of arguments for 'tally|status' command"},
		{"member remove " + strings.Repeat("x", 5000), nil, "-ERR an argument of TALLY is limited to 4096 bytes"},
		{"export db", nil, "-ERR syntax error"},
		{"export colour red", nil, "-ERR syntax error"},
		{"export require open", nil, "-ERR syntax error"},
		{"export db 16", nil, "-ERR DB index is out of range"},
		{"export db -1", nil, "-ERR DB index is out of range"},
		{"export format xml", nil, "-ERR FORMAT must be csv or jsonl"},
		{"verify timeout", nil, "-ERR syntax error"},
		{"verify timeout 9223372036854775807", nil, "-ERR TIMEOUT must be from 1 to 3600000 milliseconds"},
		{"member demote a", fmt.Errorf("%w: last\r\nvoter", cluster.ErrRefused), "-REFUSED last  voter"},
		{"member demote a", errors.New("no leader"), "-UNKNOWN the change was not confirmed, and asking again is safe: no leader"},
		{"backup", errors.New("no leader"), "-FAILED no leader"},
		{"verify", errors.New("no leader"), "-FAILED no leader"},
	} {
		if got := ask(t, newAdmin(t, &fakeNode{err: c.err}), true, c.line); len(got) != 1 || got[0].String() != c.want {
			t.Errorf("%.40s gave %v, want %s", c.line, got, c.want)
		}
	}
}

func TestBackupIsASnapshotAndThenItsEnd(t *testing.T) {
	replies := ask(t, newAdmin(t, &fakeNode{}), true, "backup")
	var backup bytes.Buffer
	for _, piece := range replies[:len(replies)-1] {
		backup.WriteString(piece.Text)
	}
	if got, want := replies[len(replies)-1].String(), fmt.Sprintf("[:0, :%d]", backup.Len()); got != want {
		t.Errorf("the end is %s, want %s", got, want)
	}
	if err := snapshot.Verify(&backup); err != nil {
		t.Error(err)
	}
}

func TestJobsAreBoundedByKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAdmin(t, &fakeNode{})
		clients, hangUp := context.WithCancel(t.Context())
		for range maxJobsOfAKind {
			stalled, out := io.Pipe()
			context.AfterFunc(clients, func() { stalled.Close() })
			go func() {
				if err := a.Command(t.Context(), words("export"), false, out); !errors.Is(err, io.ErrClosedPipe) {
					t.Errorf("an export to a client that has gone gave %v", err)
				}
			}()
		}
		synctest.Wait()
		if got := ask(t, a, false, "export")[0].String(); !strings.HasPrefix(got, "-BUSY ") {
			t.Errorf("one export too many gave %s", got)
		}
		if got := ask(t, a, true, "backup")[0].String(); got[0] == '-' {
			t.Errorf("exports held up a backup: %s", got)
		}
		hangUp()
		synctest.Wait()
		if got := ask(t, a, false, "export")[0].String(); got[0] == '-' {
			t.Errorf("the slots were not given back: %s", got)
		}
	})
}

type slowClient struct{ bytes.Buffer }

func (c *slowClient) Write(data []byte) (int, error) {
	time.Sleep(2 * MaxJobDuration)
	return c.Buffer.Write(data)
}

func TestSlowStreamIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out slowClient
		err := newAdmin(t, &fakeNode{}).Command(t.Context(), words("backup"), true, &out)
		if want := "-FAILED a stream may take 1h0m0s at most\r\n"; err != nil || !strings.HasSuffix(out.String(), want) {
			t.Errorf("got %q, %v", out.String(), err)
		}
	})
}

func TestVerdicts(t *testing.T) {
	// A letter for each member's digest; a dash for a member that doesn't answer; a capital for another configuration.
	for sums, want := range map[string]string{
		"a":     "true agrees",
		"aaa":   "true agrees agrees agrees",
		"baa":   "false differs agrees agrees",
		"aAa":   "false agrees differs agrees",
		"aa-":   "false agrees agrees no-answer",
		"ab-":   "false differs differs no-answer",
		"aabb":  "false differs differs differs differs",
		"aab--": "false agrees agrees differs no-answer no-answer",
		"":      "false",
	} {
		node := &fakeNode{}
		for _, sum := range sums {
			digest := cluster.Digest{Sum: strings.ToLower(string(sum)), ConfigurationDiffers: unicode.IsUpper(sum)}
			if sum == '-' {
				digest = cluster.Digest{Err: errors.New("down")}
			}
			node.digests = append(node.digests, digest)
		}
		var result Verification
		if err := json.Unmarshal([]byte(ask(t, newAdmin(t, node), false, "verify")[0].Text), &result); err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(result.Agreed)
		for _, member := range result.Members {
			got += " " + member.Verdict
		}
		if got != want || result.Index != 7 {
			t.Errorf("%q gave %q at index %d, want %q", sums, got, result.Index, want)
		}
	}
}

func TestVerdictsAreListedByName(t *testing.T) {
	if got := compare(7, []cluster.Digest{{Name: "b"}, {Name: "a"}}).Members; got[0].Name != "a" || got[1].Name != "b" {
		t.Errorf("got %+v", got)
	}
}

func FuzzCommand(f *testing.F) {
	for _, seed := range []string{"status", "export match [a format jsonl db 3", "verify timeout 5", "member remove \r\n", "x\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		node := &fakeNode{}
		if ask(t, newAdmin(t, node), false, line); node.calls != nil {
			t.Errorf("an ordinary user reached %v", node.calls)
		}
	})
}
