package operator

import (
	"encoding/csv"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func TestExportRows(t *testing.T) {
	node := rig.StartNode(t)
	script(t, node.Dial(), "SET max 9223372036854775807", "SET =cmd() -5 PXAT "+farMs, "SEAL absent", "SET gone 1 PXAT 1",
		"SELECT 2", "HSET usage calls 3 note @all", "HPEXPIREAT usage "+farMs+" FIELDS 1 calls", "INCR bill", "SEAL bill",
		"SELECT 3", "SET \xff\x1b \x00\x80")

	equal(t, "database 0", sortedLines(node.MustCLI("export", "--db", "0")), "0,'=cmd(),,-5,"+farMs+",false\n"+
		"0,absent,,,,true\n0,max,,9223372036854775807,,false\ndatabase,key,field,value,deadline_ms,sealed\n")
	equal(t, "matching", sortedLines(node.MustCLI("export", "--match", "[bu]*")), "2,bill,,1,,true\n"+
		"2,usage,calls,3,"+farMs+",false\n2,usage,note,'@all,,false\ndatabase,key,field,value,deadline_ms,sealed\n")
	equal(t, "odd bytes", node.MustCLI("export", "--db", "3", "--format", "jsonl"),
		`{"database":3,"key":null,"key_base64":"/xs=","field":null,"value":null,"value_base64":"AIA=","deadline_ms":null,"sealed":false}`+"\n")
	equal(t, "nothing", node.MustCLI("export", "--db", "4", "--format", "jsonl"), "")
}

func TestExportOfASealedPeriod(t *testing.T) {
	node := rig.StartNode(t)
	script(t, node.Dial(), "SET nov:a 1 PXAT "+farMs, "SET dec:a 2", "SEALPREFIX nov:")
	equal(t, "November", node.MustCLI("export", "--match", "nov:*", "--require-sealed"),
		"database,key,field,value,deadline_ms,sealed\n0,nov:a,,1,,true\n")
	open := node.CLI("export", "--require-sealed")
	expect(t, open, 5, `"dec:a" in database 0 is not sealed`)
	equal(t, "the rows of a refused export", open.Stdout, "")
}

func TestExportIsOnePointInTime(t *testing.T) {
	const keys = 30_000
	c := rig.Start(t, 3)
	fill(t, c.Leader().Dial(), keys)
	writers := startChurn(t, c.Leader().Dial(), lockstep()...)
	for _, node := range c.Nodes {
		before := writers.acknowledged.Load()
		rows, err := csv.NewReader(strings.NewReader(node.MustCLI("export"))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "rows", len(rows), 1+keys+2*keys/10+len(lockstep()))
		var steps []int64
		for _, row := range rows {
			if strings.HasPrefix(row[1], "step:") {
				value, _ := strconv.ParseInt(row[3], 10, 64)
				steps = append(steps, value)
			}
		}
		if slices.Min(steps) != slices.Max(steps) || steps[0] < before {
			t.Errorf("through %s, counters that move together read %v after %d writes", node.Name, steps, before)
		}
	}
}

func TestBrokenExportFails(t *testing.T) {
	node := rig.StartNode(t)
	conn := node.Dial()
	// More than the buffers on the way can hold, so that the node is still sending when it is killed.
	for i := range 48 {
		pipe(t, conn, []string{"SETRANGE", strconv.Itoa(i), "1000000", "x"})
	}
	export := exec.CommandContext(t.Context(), rig.Binary(t), "export", "--addr", node.Addr())
	var stderr strings.Builder
	export.Stderr = &stderr
	stdout, err := export.StdoutPipe()
	if err == nil {
		err = export.Start()
	}
	if err == nil {
		_, err = stdout.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	node.Kill()
	rest, _ := io.ReadAll(stdout)
	_ = export.Wait()
	expect(t, rig.Result{Code: export.ProcessState.ExitCode(), Stderr: stderr.String()}, 1, "not whole")
	if !strings.HasSuffix(string(rest), ",false\n") {
		t.Error("the output ends inside a row")
	}
}
