package operator

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tally/internal/s3test"
	"tally/test/internal/gauge"
	"tally/test/internal/rig"
)

type backupStatus struct {
	Warnings []string
	Backups  struct {
		LastMs      int64 `json:"last_ms"`
		Node, Place string
	}
}

type inspection struct {
	ClockMs     int64  `json:"clock_ms"`
	ClusterID   string `json:"cluster_id"`
	ClusterName string `json:"cluster_name"`
	Keys        int
	OnceIDs     int `json:"once_ids"`
}

func waitBackups(t *testing.T, n *rig.Node, what string, holds func(backupStatus) bool) (status backupStatus) {
	t.Helper()
	rig.Eventually(t, what, func() error {
		_, body, err := n.Get("/status.json")
		if err == nil {
			if status = decode[backupStatus](t, body); !holds(status) {
				err = fmt.Errorf("%+v", status)
			}
		}
		return err
	})
	return status
}

func nextBackup(t *testing.T, n *rig.Node) backupStatus {
	t.Helper()
	nowMs := time.Now().UnixMilli()
	return waitBackups(t, n, "a new backup", func(s backupStatus) bool { return s.Backups.LastMs > nowMs })
}

func TestBackupsGoOnWhenTheirTakerDies(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "backups")
	c := rig.Start(t, 3, "--cluster-name", "prod", "--backup-to", folder, "--backup-every", "1s", "--backup-keep", "0")
	script(t, c.Nodes[0].Dial(), "ONCE event INCR hits", "SET other 1")
	name := nextBackup(t, c.Nodes[0]).Backups.Node
	taker := c.Nodes[slices.IndexFunc(c.Nodes, func(n *rig.Node) bool { return n.Name == name })]
	taker.Kill()
	witness := c.Others(taker)[0]
	// Until they agree on who serves, both may take a backup, and one's file replaces the other's.
	for _, n := range c.Running() {
		waitStatus(t, n, "two nodes that serve", func(s status) bool {
			return s.Serving && len(slices.DeleteFunc(s.Members, func(m member) bool { return m.Health != "healthy" })) == 2
		})
	}
	nextBackup(t, witness)
	last := nextBackup(t, witness).Backups
	expect(t, witness.CLI("status"), 0, "Last backup", "ago; one every 1s")
	if metrics := gauge.Read(t, witness); metrics["tally_backup_interval_seconds"] != 1 || metrics["tally_backup_age_seconds"] > rig.Patience.Seconds() {
		t.Errorf("the metrics are %v", metrics)
	}
	rig.Eventually(t, "the audit trail to have the backup", func() error {
		if trail := witness.MustCLI("audit"); strings.Count(trail, last.Place) != 1 {
			return fmt.Errorf("%s", trail)
		}
		return nil
	})

	// The cluster remembers it without the store's help.
	clusterID := witness.Status().ClusterID
	c.Kill()
	for _, n := range c.Nodes {
		n.Flags = nil
	}
	c.Start()
	waitBackups(t, taker, "the last backup", func(s backupStatus) bool { return s.Backups.LastMs >= last.LastMs })

	paths, _ := filepath.Glob(filepath.Join(folder, "tally-*"))
	for _, path := range paths {
		found := decode[inspection](t, expect(t, rig.CLI(t, "inspect", path, "--json"), 0).Stdout)
		equal(t, "the name", filepath.Base(path), "tally-"+clusterID+time.UnixMilli(found.ClockMs).UTC().Format("-20060102T150405Z.tally"))
	}
	found := decode[inspection](t, expect(t, rig.CLI(t, "inspect", last.Place, "--json"), 0).Stdout)
	equal(t, "the backup", found, inspection{last.LastMs, clusterID, "prod", 2, 1})

	content := readFile(t, last.Place)
	for _, broken := range [][]byte{content[:len(content)-1], slices.Concat(content[:40], []byte{^content[40]}, content[41:]), nil} {
		if err := os.WriteFile(last.Place, broken, 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t, rig.CLI(t, "inspect", last.Place), 1, "damaged")
	}
}

func TestBackupsToS3OutlastItsOutagesAndAreRestored(t *testing.T) {
	t.Parallel()
	server := s3test.Start(t)
	const foreign = "prod/tally-00000000000000000000000000000000-20200101T000000Z.tally"
	server.Put(foreign, "another cluster's")
	n := rig.NewNode(t, "n1", "--backup-to", "s3://"+s3test.Bucket+"/prod", "--backup-every", "1s", "--backup-keep", "3")
	n.Env = server.Env()
	n.Restart()
	load := rig.StartLoad(t, "hits", 1, n)
	first := nextBackup(t, n).Backups.Place
	waitBackups(t, n, "pruning", func(backupStatus) bool {
		keys := server.Keys()
		return len(keys) == 4 && keys[0] == foreign && filepath.Base(keys[1]) > filepath.Base(first) && server.Pages.Load() > 0
	})

	// The store hangs in the midst of an upload, and then refuses.
	var hung atomic.Bool
	release := make(chan struct{})
	server.SetFault(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut {
			return false
		}
		hung.Store(true)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return s3test.Refuse(w, r)
	})
	waitBackups(t, n, "an upload", func(backupStatus) bool { return hung.Load() })
	kept := server.Keys()
	load.Undisturbed([]*rig.Node{n}, func() {})
	close(release)
	waitBackups(t, n, "a warning", func(s backupStatus) bool { return strings.Contains(strings.Join(s.Warnings, ""), "Access Denied") })
	equal(t, "the store after failures", fmt.Sprint(server.Keys()), fmt.Sprint(kept))

	total := load.Check(n)
	server.SetFault(nil)
	last := nextBackup(t, n)
	equal(t, "the warnings", len(last.Warnings), 0)
	n.Terminate()

	restored := rig.NewNode(t, "restored")
	offline := func(args ...string) rig.Result {
		return rig.Run(t, rig.Command{Args: append([]string{rig.Binary(t)}, args...), Env: server.Env()})
	}
	expect(t, offline("restore", first, "--data", restored.DataDir), 1, "does not exist")
	expect(t, offline("inspect", "s3://"+s3test.Bucket+"/"+foreign), 1, "damaged")
	expect(t, offline("inspect", last.Backups.Place), 0, "is sound")
	expect(t, offline("restore", last.Backups.Place, "--data", restored.DataDir), 0, "Restored 1 key")
	restored.Restart()
	equal(t, "the restored count", restored.Counter("hits"), total)
	equal(t, "the new cluster's last backup", waitBackups(t, restored, "a status", func(backupStatus) bool { return true }).Backups.LastMs, 0)
}

func TestBackupFlagsThatMakeNoSenseAreRefused(t *testing.T) {
	t.Parallel()
	n, folder := rig.NewNode(t, "n1"), t.TempDir()
	for reason, flags := range map[string][]string{
		"inside the data directory": {"--backup-to", filepath.Join(n.DataDir, "backups")},
		"--backup-endpoint":         {"--backup-to", "http://127.0.0.1:1/bucket"},
		"s3://BUCKET":               {"--backup-to", "s3://", "--backup-endpoint", "http://127.0.0.1:1"},
		"--backup-every":            {"--backup-to", folder, "--backup-every", "0s"},
		"whole number of seconds":   {"--backup-to", folder, "--backup-every", "1500ms"},
		"--backup-keep":             {"--backup-to", folder, "--backup-keep=-1"},
	} {
		n.Flags = flags
		expect(t, rig.Run(t, n.Command()), 1, reason)
	}
}
