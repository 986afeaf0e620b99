package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tally/fsm"
)

type inspectCmd struct {
	Backup string `arg:"" help:"A backup: a file, s3://BUCKET/PATH, or - for standard input."`
	s3Flags
	outputFlags
}

func (inspectCmd) Help() string {
	return `Reads and checks the whole backup as a restore would, and writes nothing. It needs no cluster. It holds the keys in memory, but not the ONCE IDs or the journals.

Exit status: 0 the backup is sound, 1 it is damaged or can't be read, 2 bad usage.`
}

// inspection is what a backup holds.
type inspection struct {
	ClockMs        int64    `json:"clock_ms"`
	ClusterID      string   `json:"cluster_id"` // empty below feature level 2
	ClusterName    string   `json:"cluster_name"`
	Members        []string `json:"members"`
	Index          uint64   `json:"index"`
	FeatureLevel   int      `json:"feature_level"`
	Keys           int64    `json:"keys"`
	SealedKeys     int64    `json:"sealed_keys"`
	SealedPrefixes int64    `json:"sealed_prefixes"`
	OnceIDs        int64    `json:"once_ids"`
	Journals       int64    `json:"journals"`
	JournalRecords int64    `json:"journal_records"`
	Users          int64    `json:"users"`
	Scripts        int64    `json:"scripts"`
	MemoryBytes    uint64   `json:"memory_bytes"`
	Bytes          uint64   `json:"bytes"`
	SHA256         string   `json:"sha256"`
}

func (c *inspectCmd) Run(ctx context.Context) error {
	machine, sum := fsm.New(), sha256.New()
	var size byteCounter
	err := c.readBackup(ctx, c.Backup, "Checking", func(backup io.Reader) error {
		return machine.RestoreWithoutLedger(io.TeeReader(backup, io.MultiWriter(sum, &size)))
	})
	if err != nil {
		return withStatus(ctx, fmt.Errorf("cannot use %s: %w", shownPlace(c.Backup), err))
	}
	found := inspect(machine)
	found.Bytes, found.SHA256 = uint64(size), hex.EncodeToString(sum.Sum(nil))
	return show(c.outputFlags, found, line("%s is sound.", c.Backup)+"\n"+found.text())
}

func inspect(machine *fsm.Machine) inspection {
	stats, source := machine.Stats(), machine.Source()
	found := inspection{
		ClockMs: stats.ClockMs, ClusterID: source.ClusterID, ClusterName: source.ClusterName, Members: []string{}, Index: stats.Index,
		FeatureLevel: stats.Level, SealedKeys: int64(stats.SealedKeys), SealedPrefixes: int64(stats.SealedPrefixes),
		OnceIDs: int64(stats.OnceIDs), Scripts: int64(stats.Scripts), MemoryBytes: stats.MemoryBytes,
		Journals: int64(stats.Journals), JournalRecords: int64(stats.JournalRecords), Users: int64(len(stats.Users.All())),
	}
	for _, database := range stats.Databases {
		found.Keys += int64(database.Keys)
	}
	for _, member := range machine.Members() {
		found.Members = append(found.Members, member.Name)
	}
	return found
}

func (i inspection) text() string {
	cluster := cmp.Or(i.ClusterID, "not recorded")
	if i.ClusterName != "" {
		cluster += " (" + i.ClusterName + ")"
	}
	return table([][]string{
		{"Time", time.UnixMilli(i.ClockMs).UTC().Format(time.RFC3339)},
		{"Cluster", cluster},
		{"Members", strings.Join(i.Members, ", ")},
		{"Log index", strconv.FormatUint(i.Index, 10)},
		{"Feature level", strconv.Itoa(i.FeatureLevel)},
		{"Keys", fmt.Sprintf("%s (%s sealed)", humanize.Comma(i.Keys), humanize.Comma(i.SealedKeys))},
		{"Sealed prefixes", humanize.Comma(i.SealedPrefixes)},
		{"ONCE IDs", humanize.Comma(i.OnceIDs)},
		{"Journals", fmt.Sprintf("%s (%s records)", humanize.Comma(i.Journals), humanize.Comma(i.JournalRecords))},
		{"Users", humanize.Comma(i.Users)},
		{"Scripts", humanize.Comma(i.Scripts)},
		{"Data", humanize.IBytes(i.MemoryBytes)},
		{"File", humanize.IBytes(i.Bytes)},
		{"SHA-256", i.SHA256},
	})
}

type byteCounter uint64

func (c *byteCounter) Write(data []byte) (int, error) {
	*c += byteCounter(len(data))
	return len(data), nil
}
