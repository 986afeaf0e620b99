package importer

import (
	"errors"
	"strings"
	"testing"

	"tally/cmd/tally/internal/remote"
)

const (
	primary = "role:master,run_id:a"
	replica = "role:slave,run_id:a,master_link_status:up,master_replid:x,slave_repl_offset:7"
)

// answering plays a source that answers INFO with each of the texts in turn. A later field replaces an earlier one.
func answering(t *testing.T, texts ...string) *source {
	var script []string
	for _, text := range texts {
		script = append(script, "INFO -> "+bulk(strings.ReplaceAll(text, ",", " ")))
	}
	return scriptedSource(t, strings.Join(script, "\n"))
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (!errors.Is(err, remote.ErrRefused) || !strings.Contains(err.Error(), want)) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestASourceThatBecomesUnfitStopsTheImport(t *testing.T) {
	for _, c := range []struct {
		start, change, want string
		excused             bool // by --allow-stale
	}{
		{primary, "master_replid:new", "", true},
		{replica, "slave_repl_offset:99", "", true},
		{replica, "master_link_status:down,master_link_down_since_seconds:3", "cut off", true},
		{replica, "master_link_status:down,master_link_down_since_seconds:-1", "never synced", true},
		{replica, "master_link_status:down,master_sync_in_progress:1,async_loading:1", "not finished syncing", true},
		{replica, "master_replid:y", "primary has changed", true},
		{replica, "role:master", "role changed", true},
		{primary, "role:slave,master_link_status:up", "role changed", true},
		{primary, "run_id:b", "restarted", true},
		{primary, "loading:1", "loading", false},
		{primary + ",tally_version:1", "sealed_keys:1,once_ids:0", "tally backup", false},
		{primary + ",tally_version:1", "sealed_keys:0,sealed_prefixes:1,once_ids:0", "tally backup", false},
		{primary + ",tally_version:1", "sealed_keys:0,once_ids:1", "tally backup", false},
		{primary + ",tally_version:1", "sealed_keys:0,once_ids:0,journals:2", "journals (2)", false},
	} {
		t.Run(c.change, func(t *testing.T) {
			changed := c.start + "," + c.change
			s := answering(t, changed, changed)
			s.start = parseInfo(strings.ReplaceAll(c.start, ",", "\n"))
			_, err := s.check()
			wantRefusal(t, err, c.want)

			s.options.AllowStale = true
			if _, err = s.check(); (err == nil) != c.excused {
				t.Errorf("with --allow-stale, got %v", err)
			}
		})
	}
}

func TestAReplicaMustHearFromItsPrimary(t *testing.T) {
	_, err := answering(t, replica, replica, replica+",slave_repl_offset:21").admit(t.Context(), "")
	wantRefusal(t, err, "")

	silent := answering(t, replica, replica)
	silent.options.Target.Options.Timeout, silent.minPrimaryWait = 0, -1
	_, err = silent.admit(t.Context(), "")
	wantRefusal(t, err, "heard nothing")
}
