package importer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tally/fsm"
	"tally/internal/glob"
)

// prefixLevel is the feature level that brought sealed prefixes.
const prefixLevel = 2

// RunFromBackup copies the keys of a backup, with their deadlines and seals. Of options.Source, only DB counts.
// After an error, the report counts what is known to be done.
func RunFromBackup(ctx context.Context, backup *fsm.Machine, options Options) (Report, error) {
	report := newReport(options.DryRun)
	report.Notes = append(report.Notes, "ONCE IDs and journals are left as they are: the backup's are not imported.")
	to, err := openTarget(ctx, options)
	if err != nil {
		return report, err
	}
	defer to.close()
	snapshot := backup.Snapshot()
	defer snapshot.Close()

	var missed []*item
	r := backupReader{options: options, pattern: []byte(options.Match), store: func(group []*item) error {
		if err := to.store(ctx, group); err != nil {
			return fmt.Errorf("writing to Tally: %w", err)
		}
		report.add(group)
		missed = append(missed, slices.DeleteFunc(group, func(it *item) bool { return !it.outcome.missed() })...)
		return nil
	}}
	for db, database := range backup.Stats().Databases {
		r.total += int64(database.Keys)
		if r.wants(db) && to.node.Status.FeatureLevel >= prefixLevel {
			r.prefixes[db] = prefixesWithin(options.Match, snapshot.SealedPrefixes(db))
		}
	}
	if err := snapshot.EachDetail(r.take); err != nil {
		return report, err
	}
	if err := r.flush(); err != nil {
		return report, err
	}
	// Last, since a sealed prefix would keep its keys out.
	// One that lacks a key is left open: sealed, it would pass for complete and keep a second try out.
	for _, it := range missed {
		for _, prefix := range r.prefixesOver(it) {
			delete(r.prefixes[it.db], prefix)
			report.Notes = append(report.Notes, fmt.Sprintf("The prefix %q in database %d was not sealed, since a key under it was skipped: "+
				"import again when that is mended, or run SEALPREFIX.", prefix, it.db))
		}
	}
	for db, prefixes := range r.prefixes {
		if err := to.sealPrefixes(db, prefixes); err != nil {
			return report, fmt.Errorf("sealing prefixes: %w", err)
		}
		report.SealedPrefixes += int64(len(prefixes))
	}
	return report, nil
}

// prefixesWithin picks those under which every possible key matches. To seal another would close keys that were not asked for.
func prefixesWithin(pattern string, prefixes []string) map[string]bool {
	within := map[string]bool{}
	matches := func(key string) bool { return glob.Match([]byte(pattern), []byte(key)) }
	for _, prefix := range prefixes {
		// The longer key shows that the last star is not plain text, as it is after a backslash.
		if strings.HasSuffix(pattern, "*") && matches(prefix) && matches(prefix+"\x00") {
			within[prefix] = true
		}
	}
	return within
}

// A backupReader turns a backup's records into items, and stores them in groups of one database.
type backupReader struct {
	options  Options
	pattern  []byte
	prefixes [fsm.Databases]map[string]bool // that will be sealed
	store    func([]*item) error

	current     *item // of the last record
	wanted      bool
	group       []*item
	groupBytes  int
	seen, total int64
}

func (r *backupReader) wants(db int) bool {
	return r.options.Source.DB == AllDatabases || r.options.Source.DB == db
}

func (r *backupReader) take(record fsm.Detail) error {
	if it := r.current; it == nil || it.db != record.DB || it.key != string(record.Key) {
		if err := r.begin(record); err != nil {
			return err
		}
	}
	switch it := r.current; {
	case !r.wanted, it.kind == typeNone:
	case it.kind == typeString:
		it.value, it.length = string(record.Value), int64(len(record.Value))
		r.groupBytes += len(it.value)
	default:
		f := field{string(record.Field), string(record.Value), record.FieldDeadlineMs}
		it.fields, it.length, r.groupBytes = append(it.fields, f), it.length+1, r.groupBytes+f.sizeBytes()
	}
	return nil
}

func (r *backupReader) begin(record fsm.Detail) error {
	if len(r.group) > 0 && (r.group[0].db != record.DB || len(r.group) == scanCount || r.groupBytes >= chunkBytes) {
		if err := r.flush(); err != nil {
			return err
		}
	}
	r.seen++
	r.options.Progress(r.seen, r.total)
	it := &item{db: record.DB, key: string(record.Key), kind: string(record.Type), deadlineMs: record.KeyDeadlineMs}
	if r.current, r.wanted = it, r.wants(it.db) && glob.Match(r.pattern, record.Key); r.wanted {
		it.sealed = record.OwnSeal || record.Sealed && len(r.prefixesOver(it)) == 0
		r.group, r.groupBytes = append(r.group, it), r.groupBytes+len(it.key)
	}
	return nil
}

func (r *backupReader) prefixesOver(it *item) (over []string) {
	for length := range len(it.key) {
		if prefix := it.key[:length+1]; r.prefixes[it.db][prefix] {
			over = append(over, prefix)
		}
	}
	return over
}

func (r *backupReader) flush() error {
	group, nowMs := r.group, time.Now().UnixMilli()
	r.group, r.groupBytes = nil, 0
	for _, it := range group {
		if !it.outlives(nowMs) { // writing it would only delete the key that it replaces
			it.outcome = Vanished
		} else if !it.fits() {
			it.outcome = TooLarge
		}
	}
	return r.store(group)
}

func (t *target) sealPrefixes(db int, prefixes map[string]bool) error {
	if t.options.DryRun || len(prefixes) == 0 {
		return nil
	}
	commands := pipeline{conn: t.node.Conn}
	commands.add("SELECT", strconv.Itoa(db))
	for prefix := range prefixes {
		commands.add("SEALPREFIX", prefix)
	}
	_, err := commands.mustRun()
	return err
}
