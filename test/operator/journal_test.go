package operator

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"tally/test/internal/rig"
)

// column gives one member of each line of JSON.
func column(t *testing.T, lines, name string) (cells []string) {
	for line := range strings.Lines(lines) {
		cells = append(cells, decode[map[string]string](t, line)[name])
	}
	return cells
}

// countsUp requires the records of a counter that was incremented so many times.
func countsUp(t *testing.T, lines string, times int) {
	t.Helper()
	values := column(t, lines, "new")
	for i, value := range values {
		if value != fmt.Sprint(i+1) {
			t.Fatalf("record %d has the value %s", i+1, value)
		}
	}
	equal(t, "records", len(values), times)
}

func TestJournalTools(t *testing.T) {
	node := rig.StartNode(t)
	expect(t, node.CLI("journal", "--db", "3", "create", "j", "u:", "--keep", "400d"), 0)
	expect(t, node.CLI("journal", "create", "k", "u:a", "--db", "3"), 5, "overlaps")
	expect(t, node.CLI("journal", "--db", "3", "list"), 0, "j     u:      400d  0  ")
	expect(t, node.CLI("journal", "tail", "j"), 5, "no such journal")
	expect(t, node.CLI("history", "u:n"), 5, "no journal covers")
	expect(t, node.CLI("history", "u:n", "--db", "16"), 2, "--db")
	expect(t, node.CLI("history", "u:n", "--from", "2", "--to", "1"), 2, "later")
	equal(t, "an empty history", node.MustCLI("history", "u:n", "--db", "3", "--format", "jsonl"), "")

	const increments = 2500 // several pages
	conn := node.Dial()
	script(t, conn, "SELECT 3", "HSET u:h =a 1 b 2")
	pipe(t, conn, []string{"EVAL", "for i = 1, ARGV[1] do redis.call('INCR', 'u:n') end", "0", fmt.Sprint(increments)})
	read := func(args ...string) string { return node.MustCLI(append(args, "--db", "3", "--format", "jsonl")...) }
	history := read("history", "u:n")
	countsUp(t, history, increments)
	ids, at := column(t, history, "id"), column(t, history, "time")[0]
	equal(t, "records of that time", read("history", "u:n", "--from", at, "--to", at), history)
	equal(t, "earlier records", read("history", "u:n", "--to", "1000"), "")
	expect(t, node.CLI("history", "u:h", "--field", "=a", "--db", "3", "--format", "csv"), 0, ",set,u:h,'=a,,,1,hash,")
	equal(t, "the last records", fmt.Sprint(column(t, read("journal", "tail", "j"), "id")), fmt.Sprint(ids[increments-10:]))
	equal(t, "records after an ID", fmt.Sprint(column(t, read("journal", "tail", "j", "--from", ids[0]), "id")), fmt.Sprint(ids[1:]))
	expect(t, node.CLI("journal", "tail", "j", "--db", "3", "--from", "1"), 1, "are gone")

	script(t, conn, "DEL u:n")
	expect(t, node.CLI("export", "--at", at), 0, "3,u:n,,2500,,false")
	expect(t, node.CLI("export", "--at", farMs), 5, "in the future")
	script(t, conn, "SET free 1")
	equal(t, "rows of a refused export", expect(t, node.CLI("export", "--at", at), 5, `"free"`, "no journal").Stdout, "")

	expect(t, node.CLI("journal", "--db", "3", "drop", "j"), 0)
	expect(t, node.CLI("journal", "--db", "3", "drop", "j"), 5, "no such journal")
}

func TestFollowersMissNothingWhenTheLeaderIsKilled(t *testing.T) {
	c := rig.Start(t, 3)
	leader := c.Leader()
	a, b := c.Others(leader)[0], c.Others(leader)[1]
	leader.MustCLI("journal", "create", "j", "")
	tail := rig.Spawn(t, "tail", rig.Command{Args: []string{
		rig.Binary(t), "journal", "tail", "j", "--from", "0", "--follow", "--format", "jsonl", "--addr", leader.Addr() + "," + b.Addr(),
	}})

	// Each node shows a write at once, and no node shows less than another has shown.
	const increments = 50
	writer, readers := leader.Dial(), []*rig.Node{a, b, leader}
	for i := 1; i <= increments; i++ {
		script(t, writer, "INCR n")
		equal(t, "XLEN", readers[i%len(readers)].Do("XLEN", "j").Int, int64(i))
	}
	tail.WaitLog(fmt.Sprintf(`"new":"%d"`, increments))

	blocked := a.Dial()
	blocked.Send("XREAD", "BLOCK", "0", "STREAMS", "j", a.Do("XREVRANGE", "j", "+", "-", "COUNT", "1").Items[0].Items[0].Text)
	if err := blocked.Flush(); err != nil {
		t.Fatal(err)
	}
	leader.Kill()
	rig.Eventually(t, "a write after the failover", func() error {
		_, err := b.Try("ONCE", "last", "INCR", "n")
		return err
	})
	if got, err := blocked.Receive(); err != nil || !strings.Contains(got.String(), `"once", "last"`) {
		t.Errorf("the blocked reader got %v and %v", got, err)
	}
	tail.WaitLog(`"once":"last"`)
	tail.Signal(syscall.SIGINT)
	countsUp(t, expect(t, tail.Wait(), 0).Stdout, increments+1)
}
