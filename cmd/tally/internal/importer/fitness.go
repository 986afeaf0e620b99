package importer

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"tally/cmd/tally/internal/redisconn"
	"tally/cmd/tally/internal/remote"
)

const (
	// minPrimaryWait outlasts the 10 s between a primary's pings to its replicas.
	minPrimaryWait = 12 * time.Second
	primaryPoll    = 100 * time.Millisecond
)

// A refusal says why a source can't give right counts.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return remote.ErrRefused }

// info is the fields of an INFO reply. A section's heading is a field without a value.
type info map[string]string

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		fields[name] = value
	}
	return fields
}

func (i info) isTally() bool { return i["tally_version"] != "" }

// isReplica leaves out a Tally node without a quorum, which calls itself one but answers no read.
func (i info) isReplica() bool {
	return (i["role"] == "slave" || i["role"] == "replica") && !i.isTally()
}

func (i info) count(name string) string { return cmp.Or(i[name], "0") }

// defect returns why the source can't be copied whole, whatever the flags.
func (i info) defect() error {
	switch mode := i["redis_mode"] + i["server_mode"]; {
	case i["cluster_enabled"] == "1" || strings.Contains(mode, "cluster"):
		return refusal("it runs in cluster mode, where one node holds only part of the keys")
	case strings.Contains(mode, "sentinel"):
		return refusal("it is a Sentinel; give the address of its primary")
	case i["loading"] == "1":
		return refusal("it is still loading its data; try again when it has finished")
	case i.isTally() && (i.count("sealed_keys") != "0" || i.count("sealed_prefixes") != "0" || i.count("once_ids") != "0" || i.count("journals") != "0"):
		return refusal(fmt.Sprintf("it is a Tally cluster with seals (%s), sealed prefixes (%s), ONCE IDs (%s) or journals (%s), which an import would drop; "+
			"use 'tally backup' and 'tally restore'", i.count("sealed_keys"), i.count("sealed_prefixes"), i.count("once_ids"), i.count("journals")))
	}
	return nil
}

// staleness says why the source may lack writes, given what it said at the start. It is empty if there is no sign of that.
func (i info) staleness(start info) string {
	switch {
	case i.isReplica() != start.isReplica():
		return "its role changed to " + i["role"]
	case i["run_id"] != start["run_id"]:
		return "it restarted, or another server took its address"
	case !i.isReplica():
		return ""
	case i["master_sync_in_progress"] == "1":
		return "it is a replica that has not finished syncing with its primary"
	case i["master_link_down_since_seconds"] == "-1":
		return "it is a replica that has never synced with its primary"
	case i["master_link_status"] != "up":
		return "it is a replica that is cut off from its primary"
	case i["master_replid"] != start["master_replid"]:
		return "it is a replica whose primary has changed"
	}
	return ""
}

func (s *source) info() (info, error) {
	answer, err := s.conn.Do("INFO")
	if redisconn.Code(err) == "NOPERM" || unknownCommand(err) {
		return nil, refusal("it does not allow INFO, which alone shows whether it is whole and current; give the user +info")
	}
	return parseInfo(answer.Text), err
}

// admit refuses a source that can't give right counts, and returns its latest INFO.
func (s *source) admit(ctx context.Context, targetClusterID string) (now info, err error) {
	if s.start, err = s.info(); err != nil {
		return nil, err
	}
	if s.start.isTally() {
		if err := s.admitTally(targetClusterID); err != nil {
			return nil, err
		}
	}
	// A link that was cut in silence shows as up for a minute. Only news from the primary proves that it is.
	patience := max(s.options.Target.Options.Timeout, s.minPrimaryWait)
	for giveUp := time.Now().Add(patience); ; {
		if now, err = s.check(); err != nil {
			return nil, err
		}
		if !now.isReplica() || s.options.AllowStale || now["slave_repl_offset"] != s.start["slave_repl_offset"] {
			return now, nil
		}
		if time.Now().After(giveUp) {
			return nil, stale(fmt.Sprintf("it is a replica that has heard nothing from its primary for %s", patience))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(primaryPoll):
		}
	}
}

func (s *source) admitTally(targetClusterID string) error {
	status, err := remote.StatusOf(s.conn)
	switch {
	case err != nil:
		return err
	case status.ClusterID == targetClusterID:
		return refusal("it is a node of the target cluster")
	case !status.Serving:
		return refusal("it is a Tally node that is not serving: " + status.Unready)
	}
	// INFO describes the node's own copy, which can lack the latest seal or a whole database.
	return remote.AwaitCurrent(s.conn)
}

// check makes sure that the source is still fit. It runs after each read, so nothing read from an unfit one is stored.
func (s *source) check() (info, error) {
	now, err := s.info()
	if err != nil {
		return nil, err
	}
	if err := now.defect(); err != nil {
		return nil, err
	}
	if why := now.staleness(s.start); why != "" && !s.options.AllowStale {
		return nil, stale(why)
	}
	return now, nil
}

func stale(why string) error {
	return refusal(why + ", so its counts may be out of date; import from the primary, or accept that with --allow-stale")
}

// explain words the error replies by which a source turns the import away.
func explain(err error) error {
	if denial := remote.Denial(err, "one in the URL, or --source-password"); denial != nil {
		return denial
	}
	switch redisconn.Code(err) {
	case "NOPERM":
		return refusal(err.Error() + "; the user needs +@read +@connection +multi +exec +watch +unwatch +info, and --match must cover only keys that it may read")
	case "LOADING", "MASTERDOWN":
		return refusal(err.Error())
	}
	return err
}

func unknownCommand(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "ERR unknown command")
}
