# promtool test rules alerts_test.yml
# Each case has a time at which its alert is silent and one at which it fires.
rule_files: [../../../deploy/alerts.yml]

tests:
  - name: one node that serves is enough
    interval: 1m
    input_series:
      - {series: 'tally_serving{job="tally", instance="a"}', values: 1 0x20}
      - {series: 'tally_serving{job="tally", instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: TallyClusterDown, eval_time: 9m}
      - alertname: TallyClusterDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No node serves.
              action: Start the nodes that are down. Only if most are gone for good, see "Recover from a lost majority".

  - name: no node can be scraped
    interval: 1m
    input_series:
      - {series: 'tally_serving{job="tally", instance="a"}', values: 1x3 stale}
    alert_rule_test:
      - {alertname: TallyClusterDown, eval_time: 3m}
      - alertname: TallyClusterDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No node serves.
              action: Start the nodes that are down. Only if most are gone for good, see "Recover from a lost majority".

  - name: a restart is not an outage
    interval: 1m
    input_series:
      - {series: 'up{job="tally", instance="a"}', values: 1 0 1 0x5}
      - {series: 'up{job="tally", instance="b"}', values: 1x9}
    alert_rule_test:
      - {alertname: TallyNodeDown, eval_time: 1m}
      - alertname: TallyNodeDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a does not answer.
              action: Read the last line of its log. Start it, or see "Replace a machine or a lost volume".

  - name: catching up takes a while
    interval: 1m
    input_series:
      - {series: 'tally_serving{job="tally", instance="a"}', values: 0x9}
      - {series: 'tally_serving{job="tally", instance="b"}', values: 1x9}
    alert_rule_test:
      - {alertname: TallyNodeNotServing, eval_time: 4m}
      - alertname: TallyNodeNotServing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a runs but does not serve.
              action: Run tally health against it for the reason.

  - name: only the leader reports the margin, and a lone node has none
    interval: 1m
    input_series:
      - {series: 'tally_failures_tolerated{job="tally", instance="a"}', values: 1x9 0x9}
      - {series: 'tally_leader{job="tally", instance="a"}', values: 1x19}
      - {series: 'tally_voters{job="tally", instance="a"}', values: 3x19}
      - {series: 'tally_failures_tolerated{job="tally", instance="b"}', values: 0x19}
      - {series: 'tally_leader{job="tally", instance="b"}', values: 0x19}
      - {series: 'tally_voters{job="tally", instance="b"}', values: 3x19}
      - {series: 'tally_failures_tolerated{job="tally", instance="lone"}', values: 0x19}
      - {series: 'tally_leader{job="tally", instance="lone"}', values: 1x19}
      - {series: 'tally_voters{job="tally", instance="lone"}', values: 1x19}
    alert_rule_test:
      - {alertname: TallyNoFailureTolerated, eval_time: 12m}
      - alertname: TallyNoFailureTolerated
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: critical}
            exp_annotations:
              summary: One more failure stops the cluster.
              action: Run tally status. Bring back or replace the voters that are down or have not caught up.

  - name: only the leader reports lag
    interval: 1m
    input_series:
      - {series: 'tally_member_lag_entries{job="tally", instance="a", member="tally3"}', values: 9000x19}
      - {series: 'tally_member_lag_entries{job="tally", instance="a", member="tally2"}', values: 40x19}
      - {series: 'tally_leader{job="tally", instance="a"}', values: 1x19}
      - {series: 'tally_member_lag_entries{job="tally", instance="b", member="tally3"}', values: 9000x19}
      - {series: 'tally_leader{job="tally", instance="b"}', values: 0x19}
    alert_rule_test:
      - {alertname: TallyMemberLagging, eval_time: 9m}
      - alertname: TallyMemberLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, member: tally3, severity: warning}
            exp_annotations:
              summary: tally3 stays far behind the leader.
              action: Check its disk, processor and network.

  - name: a member that is down is not also reported as slow
    interval: 1m
    input_series:
      - {series: 'tally_member_caught_up{job="tally", instance="a", member="tally2"}', values: 0x19}
      - {series: 'tally_member_reachable{job="tally", instance="a", member="tally2"}', values: 0x19}
      - {series: 'tally_member_caught_up{job="tally", instance="a", member="tally3"}', values: 0x19}
      - {series: 'tally_member_reachable{job="tally", instance="a", member="tally3"}', values: 1x19}
      - {series: 'tally_leader{job="tally", instance="a"}', values: 1x19}
    alert_rule_test:
      - {alertname: TallyMemberNotCaughtUp, eval_time: 9m}
      - alertname: TallyMemberNotCaughtUp
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, member: tally3, severity: warning}
            exp_annotations:
              summary: tally3 answers but does not keep up with the leader.
              action: Check its disk, processor and network.

  - name: a rolling restart is not a storm
    interval: 1m
    input_series:
      - {series: 'tally_term{job="tally", instance="a"}', values: 2+1x6 8x40 8+1x15}
      - {series: 'tally_term{job="tally", instance="b"}', values: 0 500x60}
    alert_rule_test:
      - {alertname: TallyFrequentElections, eval_time: 10m}
      - alertname: TallyFrequentElections
        eval_time: 62m
        exp_alerts:
          - exp_labels: {job: tally, severity: warning}
            exp_annotations:
              summary: The leader keeps changing.
              action: Look for slow disks, starved processors and packet loss.

  - name: disk
    interval: 1m
    input_series:
      - {series: 'tally_free_disk_bytes{job="tally", instance="a"}', values: 2000000000x9 1000000000x9}
    alert_rule_test:
      - {alertname: TallyDiskLow, eval_time: 9m}
      - alertname: TallyDiskLow
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a has less than 1 GiB of disk left.
              action: See "A full disk or full memory".

  - name: a ledger that grows, and one that only swings
    interval: 1m
    input_series:
      - {series: 'tally_ledger_disk_bytes{job="tally", instance="a"}', values: 0+1000x999}
      - {series: 'tally_free_disk_bytes{job="tally", instance="a"}', values: 5000000-1000x999}
      - {series: 'tally_ledger_disk_bytes{job="tally", instance="b"}', values: 900000x299 1000000x299 900000x299 1000000x99}
      - {series: 'tally_free_disk_bytes{job="tally", instance="b"}', values: 2000000x999}
    alert_rule_test:
      - {alertname: TallyLedgerFillsDisk, eval_time: 12h}
      - alertname: TallyLedgerFillsDisk
        eval_time: 13h
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: At this rate, the ledger fills the disk of a within three days.
              action: Enlarge the disk, or keep ONCE IDs and journals for less time. See "A full disk or full memory".

  - name: memory without a limit is never near it
    interval: 1m
    input_series:
      - {series: 'tally_memory_bytes{job="tally", instance="a"}', values: 80x9 95x9}
      - {series: 'tally_max_memory_bytes{job="tally", instance="a"}', values: 100x19}
      - {series: 'tally_memory_bytes{job="tally", instance="b"}', values: 95x19}
      - {series: 'tally_max_memory_bytes{job="tally", instance="b"}', values: 0x19}
    alert_rule_test:
      - {alertname: TallyMemoryNearLimit, eval_time: 9m}
      - alertname: TallyMemoryNearLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a has used 90% of --max-memory.
              action: See "A full disk or full memory".

  - name: warning
    interval: 1m
    input_series:
      - {series: 'tally_warnings{job="tally", instance="a"}', values: 1x40}
      - {series: 'tally_warnings{job="tally", instance="b"}', values: 0x40}
    alert_rule_test:
      - {alertname: TallyStatusWarning, eval_time: 29m}
      - alertname: TallyStatusWarning
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a has a warning.
              action: Run tally status against it.

  - name: panic
    interval: 1m
    input_series:
      - {series: 'tally_panics_total{job="tally", instance="a"}', values: 0x9 1x9}
    alert_rule_test:
      - {alertname: TallyCommandPanicked, eval_time: 9m}
      - alertname: TallyCommandPanicked
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: A command hit a fault in Tally on a.
              action: Run tally verify, and report the fault with the node's log.

  - name: a burst of errors and the clients' own mistakes are not an outage
    interval: 1m
    input_series:
      - {series: 'tally_errors_total{job="tally", instance="a", code="UNKNOWN"}', values: 0 50x9 50+9x9}
      - {series: 'tally_errors_total{job="tally", instance="a", code="WRONGTYPE"}', values: 0+9x20}
    alert_rule_test:
      - {alertname: TallyRequestsFailing, eval_time: 7m}
      - alertname: TallyRequestsFailing
        eval_time: 19m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, code: UNKNOWN, severity: critical}
            exp_annotations:
              summary: Clients of a keep getting UNKNOWN.
              action: For OOM see "A full disk or full memory". Otherwise run tally status, and look for overload.

  - name: a failed scrape does not silence an outage
    interval: 1m
    input_series:
      - {series: 'tally_errors_total{job="tally", instance="a", code="OOM"}', values: 0 9 18 27 _ 45 54 63 _ 81 90}
    alert_rule_test:
      - alertname: TallyRequestsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, code: OOM, severity: critical}
            exp_annotations:
              summary: Clients of a keep getting OOM.
              action: For OOM see "A full disk or full memory". Otherwise run tally status, and look for overload.

  - name: clients
    interval: 1m
    input_series:
      - {series: 'tally_clients{job="tally", instance="a"}', values: 80x9 95x9}
      - {series: 'tally_max_clients{job="tally", instance="a"}', values: 100x19}
    alert_rule_test:
      - {alertname: TallyClientsNearLimit, eval_time: 9m}
      - alertname: TallyClientsNearLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a has 90% of --max-clients connected.
              action: Look for a client that leaks connections, or raise the limit.

  - name: backups stop, start again, and are turned off
    interval: 1m
    input_series:
      - {series: 'tally_backup_age_seconds{job="tally", instance="a"}', values: 0+60x39 0+60x59}
      - {series: 'tally_backup_interval_seconds{job="tally", instance="a"}', values: 600x49 0x49}
    alert_rule_test:
      - {alertname: TallyBackupOld, eval_time: 30m}
      - alertname: TallyBackupOld
        eval_time: 38m
        exp_alerts:
          - exp_labels: {job: tally, severity: warning}
            exp_annotations:
              summary: There has been no good backup for two intervals.
              action: Run tally status for the cause, and check the store and its credentials.
      - {alertname: TallyBackupOld, eval_time: 45m}
      - {alertname: TallyBackupOld, eval_time: 99m}

  - name: a repair
    interval: 1m
    input_series:
      - {series: 'tally_repair_age_seconds{job="tally", instance="a"}', values: Inf Inf Inf 5+60x70}
    alert_rule_test:
      - {alertname: TallyNodeRepaired, eval_time: 2m}
      - alertname: TallyNodeRepaired
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: tally, instance: a, severity: warning}
            exp_annotations:
              summary: a was damaged, and has replaced its data.
              action: Check its disk, and see "A damaged node".
      - {alertname: TallyNodeRepaired, eval_time: 65m}
