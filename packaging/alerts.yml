# Alert rules for Prometheus. They take the job that scrapes the brokers to be named kedge.
groups:
  - name: kedge
    rules:
      - alert: KedgeDown
        expr: up{job="kedge"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: "If the box is up, see `systemctl status kedge` and `journalctl -u kedge`."

      - alert: KedgeRestarting
        expr: changes(process_start_time_seconds{job="kedge"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has started {{ $value }} times in half an hour"
          description: "See `journalctl -u kedge`, and check the power supply."

      - alert: KedgePartitionsOffline
        expr: kedge_partitions_offline > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions on {{ $labels.instance }} have no working disk, or no leader"
          description: "`kedge status` says which disk or box they wait for."

      - alert: KedgeCutOff
        expr: kedge_cluster_in_touch == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not in touch with a majority of its cluster, and serves no clients"
          description: "`kedge cluster status` on it says which boxes do not answer."

      - alert: KedgePartitionsUnderMinimum
        expr: kedge_partitions_under_minimum > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.instance }}'s cluster have too few replicas in sync, and refuse acks=all"
          description: "`kedge cluster status` lists the replicas."

      - alert: KedgeBoxDown
        expr: kedge_cluster_box_live == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Box {{ $labels.node }} of {{ $labels.instance }}'s cluster does not serve"
          description: "`kedge cluster status` says why."

      - alert: KedgePartitionsUnderReplicated
        expr: kedge_partitions_under_replicated > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.instance }}'s cluster have a replica that is not in sync"
          description: "`kedge cluster status` lists them."

      - alert: KedgePartitionsShortOfCopies
        expr: kedge_partitions_short > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions on {{ $labels.instance }} lack a copy, or records that are on a lost disk"
          description: "`kedge disk list` names them. Bring the disk back, or retire it and add another."

      - alert: KedgeDiskLost
        expr: kedge_disk_state{state=~"stalled|failed|missing"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} is {{ $labels.state }}"
          description: "`kedge disk list` gives the error."

      - alert: KedgeDiskFull
        expr: kedge_disk_state{state="full"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} is full, and refuses producers"
          description: "Lower retention, add a disk, or set disk.full.policy to drop-oldest."

      - alert: KedgeDiskFilling
        expr: kedge_disk_full_in_seconds > 0 < 24 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} will be full in {{ $value | humanizeDuration }}"
          description: "Lower retention, or add a disk."

      - alert: KedgeSlowSyncs
        expr: histogram_quantile(0.99, rate(kedge_disk_sync_seconds_bucket[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The slowest syncs of {{ $labels.disk }} on {{ $labels.instance }} take {{ $value | humanizeDuration }}"
          description: "Every ack waits for one. The disk is overloaded or wearing out."

      - alert: KedgeGroupFallingBehind
        expr: kedge_group_lag > 10000 and deriv(kedge_group_lag[30m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanize }} records behind in {{ $labels.topic }} on {{ $labels.instance }}, and losing ground"
          description: "`kedge group describe` shows its members and partitions."

      - alert: KedgeUnnamedGroupsFallingBehind
        expr: kedge_group_lag_omitted > 10000 and deriv(kedge_group_lag_omitted[30m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Groups that the scrape may not name are {{ $value | humanize }} records behind on {{ $labels.instance }}, and losing ground"
          description: "`kedge group list` shows which. A scrape that logs in names those that its user may describe."

      - alert: KedgeRefusingPeers
        expr: rate(kedge_refusals_total[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing peers: {{ $labels.reason }}"
          description: "`kedge clients` lists them, each with its fix."

      - alert: KedgeHostFault
        expr: kedge_host_findings{level="fault"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails the host check {{ $labels.check }}"
          description: "`kedge check` says why, and how to mend it."
