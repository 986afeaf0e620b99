package operator

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"tally/snapshot"
	"tally/test/internal/rig"
)

// tamper changes text in the stored snapshot of a stopped node, with checksums to match.
func tamper(t *testing.T, dataDir, from, to string) {
	t.Helper()
	path := filepath.Join(dataDir, "snapshot")
	stored := readFile(t, path)
	start := bytes.LastIndex(stored, []byte("TALLYSNP")) // behind the header and the ledger's listing
	reader, err := snapshot.NewReader(bytes.NewReader(stored[start:]))
	if err != nil {
		t.Fatal(err)
	}
	changed := bytes.NewBuffer(bytes.Clone(stored[:start]))
	writer := snapshot.NewWriter(changed)
	for err == nil {
		var record []byte
		if record, err = reader.Next(); err == nil {
			err = writer.Add(bytes.ReplaceAll(record, []byte(from), []byte(to)))
		}
	}
	if !errors.Is(err, io.EOF) || writer.Close() != nil || bytes.Equal(changed.Bytes(), stored) {
		t.Fatalf("could not change the snapshot: %v", err)
	}
	writeFile(t, path, changed.Bytes())
}

func verdicts(t *testing.T, document string) (byName string) {
	t.Helper()
	for _, m := range decode[struct {
		Members []struct{ Name, Verdict string }
	}](t, document).Members {
		byName += m.Name + ":" + m.Verdict + " "
	}
	return byName
}

func TestVerifyNamesWhoDiffersAndWhoIsSilent(t *testing.T) {
	// Members of a restored cluster hold their data in a snapshot file, where a test can reach it.
	original := rig.StartNode(t)
	original.Do("SET", "plan", "silver")
	backup := filepath.Join(t.TempDir(), "backup")
	original.MustCLI("backup", backup)
	original.Kill()
	a := restored(t, "a", backup)
	b, c := join(t, "b", a), join(t, "c", a)
	waitStatus(t, a, "three voters", healthy(3))

	writers := startChurn(t, a.Dial(), lockstep()...)
	expect(t, b.CLI("verify"), 0, "All members agree")
	expect(t, a.CLI("verify", "--json"), 0, `"agreed": true`)
	writers.stop()

	c.Freeze()
	expect(t, a.CLI("verify", "--timeout", "2s"), 7, "no answer from c")
	c.Kill()
	equal(t, "verdicts", verdicts(t, expect(t, a.CLI("verify", "--json", "--timeout", "2s"), 7).Stdout), "a:agrees b:agrees c:no-answer ")

	tamper(t, c.DataDir, "silver", "golden")
	c.Restart()
	waitStatus(t, c, "three voters", healthy(3))
	expect(t, b.CLI("verify"), 6, "different data", " on c")
	equal(t, "verdicts through the odd one", verdicts(t, expect(t, c.CLI("verify", "--json"), 6).Stdout), "a:agrees b:agrees c:differs ")
}
