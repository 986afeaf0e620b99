# Prometheus alert rules for one cluster, scraped in a job named "tally".
# The sections they name are in docs/operating.md.
# Windows hold three scrapes at the default of one a minute, so one may fail.
groups:
  - name: tally
    rules:
      - alert: TallyClusterDown
        expr: absent(tally_serving{job="tally"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node serves.
          action: Start the nodes that are down. Only if most are gone for good, see "Recover from a lost majority".

      - alert: TallyNodeDown
        expr: up{job="tally"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          action: Read the last line of its log. Start it, or see "Replace a machine or a lost volume".

      - alert: TallyNodeNotServing
        expr: tally_serving{job="tally"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs but does not serve."
          action: Run tally health against it for the reason.

      - alert: TallyNoFailureTolerated
        # Not from tally_live_voters: a voter that answers but has fallen behind counts as failed.
        expr: tally_failures_tolerated{job="tally"} == 0 and tally_leader == 1 and tally_voters > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: One more failure stops the cluster.
          action: Run tally status. Bring back or replace the voters that are down or have not caught up.

      - alert: TallyMemberLagging
        expr: tally_member_lag_entries{job="tally"} > 5000 and on (job, instance) tally_leader == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} stays far behind the leader."
          action: Check its disk, processor and network.

      - alert: TallyMemberNotCaughtUp
        # A hung disk or slow scripts keep a member back by few entries, but a long time.
        expr: tally_member_caught_up{job="tally"} == 0 and tally_member_reachable == 1 and on (job, instance) tally_leader == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.member }} answers but does not keep up with the leader."
          action: Check its disk, processor and network.

      - alert: TallyFrequentElections
        # A rolling restart takes a term or two for each node. A new member's term jumps once.
        expr: max by (job) (changes(tally_term{job="tally"}[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: The leader keeps changing.
          action: Look for slow disks, starved processors and packet loss.

      - alert: TallyDiskLow
        expr: tally_free_disk_bytes{job="tally"} < 1024 ^ 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has less than 1 GiB of disk left."
          action: See "A full disk or full memory".

      - alert: TallyLedgerFillsDisk
        # Compaction makes the ledger's size swing, so this takes the trend of half a day.
        expr: deriv(tally_ledger_disk_bytes{job="tally"}[12h]) * 3 * 86400 > tally_free_disk_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At this rate, the ledger fills the disk of {{ $labels.instance }} within three days."
          action: Enlarge the disk, or keep ONCE IDs and journals for less time. See "A full disk or full memory".

      - alert: TallyMemoryNearLimit
        expr: tally_memory_bytes{job="tally"} / (tally_max_memory_bytes > 0) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used 90% of --max-memory."
          action: See "A full disk or full memory".

      - alert: TallyBackupOld
        # The age is infinite until the first backup is done.
        expr: min by (job) (tally_backup_age_seconds{job="tally"}) > 2 * max by (job) (tally_backup_interval_seconds > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: There has been no good backup for two intervals.
          action: Run tally status for the cause, and check the store and its credentials.

      - alert: TallyNodeRepaired
        expr: tally_repair_age_seconds{job="tally"} < 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} was damaged, and has replaced its data."
          action: Check its disk, and see "A damaged node".

      - alert: TallyStatusWarning
        expr: tally_warnings{job="tally"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has a warning."
          action: Run tally status against it.

      - alert: TallyCommandPanicked
        expr: increase(tally_panics_total{job="tally"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A command hit a fault in Tally on {{ $labels.instance }}."
          action: Run tally verify, and report the fault with the node's log.

      - alert: TallyRequestsFailing
        expr: sum by (job, instance, code) (rate(tally_errors_total{job="tally", code=~"OOM|TRYAGAIN|UNKNOWN"}[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Clients of {{ $labels.instance }} keep getting {{ $labels.code }}."
          action: For OOM see "A full disk or full memory". Otherwise run tally status, and look for overload.

      - alert: TallyClientsNearLimit
        expr: tally_clients{job="tally"} / tally_max_clients > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has 90% of --max-clients connected."
          action: Look for a client that leaks connections, or raise the limit.
