# A page means that players are missing XP now. A ticket can wait for the morning.
# Every alert has the label `deployment`, by which Alertmanager can keep staging's from the pager.
groups:
  - name: xpledger
    rules:
      - record: source:xp:increase15m
        expr: sum by (deployment, source) (increase(xpledger_xp_total{source!="grants"}[15m]))
      - record: source:awards:increase15m
        expr: sum by (deployment, source) (increase(xpledger_entries_total{source!="grants"}[15m]))
      # Fewer awards than this say too little.
      - record: source:xp_per_award:ratio15m
        expr: source:xp:increase15m / (source:awards:increase15m > 1000)
      # It has a value once a source has been busy in every quarter of an hour for an hour.
      - record: source:sends_steadily
        expr: min_over_time(source:awards:increase15m[1h]) > 75
      - record: build:xp:increase15m
        expr: sum by (deployment, build) (increase(xpledger_build_xp_total[15m]))
      - record: build:awards:increase15m
        expr: sum by (deployment, build) (increase(xpledger_build_entries_total[15m]))

      # A deployment that is wholly down has no series, so it is remembered for a day.
      - record: deployment:partitions:expected
        expr: max by (deployment) (xpledger_partitions) or max by (deployment) (max_over_time(xpledger_partitions[1d]))

      # A blocked partition has an alert of its own.
      - alert: XpledgerPartitionsUnowned
        expr: >-
          (sum by (deployment) (xpledger_owned_partitions) or 0 * deployment:partitions:expected)
          + (sum by (deployment) (xpledger_partition_states{state="blocked"}) or 0 * deployment:partitions:expected)
          < deployment:partitions:expected
          or absent(deployment:partitions:expected)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "Some players get no XP, because no instance applies their partition."
          runbook: docs/runbooks.md#no-owner

      # This and the next two look back, so that the tries in between do not clear them.
      - alert: XpledgerPartitionsBlocked
        expr: max by (deployment) (max_over_time(xpledger_partition_states{state="blocked"}[2m])) > 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: "Some players get no XP, because their partition is blocked."
          runbook: docs/runbooks.md#a-blocked-partition

      - alert: XpledgerInstanceYielded
        expr: max by (deployment, instance, part) (max_over_time(xpledger_yielded[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} cannot make progress, and has given up its share of {{ $labels.part }}."
          runbook: docs/runbooks.md#an-instance-has-yielded

      # An instance that has left the group reports no lag, so nothing else would page.
      - alert: XpledgerRouteYielded
        expr: min by (deployment) (max_over_time(xpledger_yielded{part="route"}[2m])) > 0
        for: 3m
        labels: { severity: page }
        annotations:
          summary: "Matches wait in their source, because Route has yielded on every instance."
          runbook: docs/runbooks.md#an-instance-has-yielded

      - alert: XpledgerServerDown
        expr: max by (deployment, server) (xpledger_server_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "No instance can reach {{ $labels.server }}."
          runbook: docs/runbooks.md#a-server-is-down

      - alert: XpledgerSourceCutOff
        expr: max by (deployment, source) (xpledger_source_connected) == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "Datacenter {{ $labels.source }} is cut off."
          runbook: docs/runbooks.md#a-datacenter-cut-off

      - alert: XpledgerSourceQuiet
        expr: >-
          sum by (deployment, source) (increase(xpledger_events_total{source!="grants"}[10m])) == 0
          and max_over_time(source:sends_steadily[1d])
        labels: { severity: page }
        annotations:
          summary: "Datacenter {{ $labels.source }} was sending steadily, and has sent nothing for ten minutes or more."
          runbook: docs/runbooks.md#a-datacenter-has-gone-quiet

      - alert: XpledgerSourceLate
        expr: >-
          histogram_quantile(0.5, sum by (deployment, source, le) (rate(xpledger_event_lateness_seconds_bucket{source!="grants"}[5m]))) > 900
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "Matches from {{ $labels.source }} arrive {{ $value | humanizeDuration }} late."
          runbook: docs/runbooks.md#a-datacenter-cut-off

      # By default a broker aborts a transaction after a minute, so an older one was allowed longer, or hangs.
      - alert: XpledgerSourceTransactionOpen
        expr: max by (deployment, source) (xpledger_source_open_transaction_seconds) > 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "Matches from {{ $labels.source }} wait behind a transaction that a producer has left open."
          runbook: docs/runbooks.md#an-open-transaction

      - alert: XpledgerRouteBehind
        expr: >-
          sum by (deployment, source) (xpledger_source_lag_records) > 10000
          and sum by (deployment, source) (delta(xpledger_source_lag_records[5m])) >= 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "The backlog of {{ $labels.source }} is not shrinking."
          runbook: docs/runbooks.md#falling-behind

      - alert: XpledgerApplyBehind
        expr: >-
          sum by (deployment) (xpledger_apply_lag_records) > 1000
          and sum by (deployment) (delta(xpledger_apply_lag_records[5m])) >= 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "The backlog of Apply is not shrinking."
          runbook: docs/runbooks.md#falling-behind

      - alert: XpledgerDeadLetters
        expr: sum by (deployment, source, reason) (increase(xpledger_dead_letters_total{reason!="records_lost"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "Messages from {{ $labels.source }} were refused as {{ $labels.reason }}."
          runbook: docs/runbooks.md#a-flood-of-dead-letters

      - alert: XpledgerDeadLetterFlood
        expr: >-
          sum by (deployment, source) (rate(xpledger_dead_letters_total[5m]))
          > 0.01 * sum by (deployment, source) (rate(xpledger_events_total[5m])) + 0.1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "More than 1% of the messages from {{ $labels.source }} are refused."
          runbook: docs/runbooks.md#a-flood-of-dead-letters

      # A loss is mostly found at start, before the first scrape, where increase() would miss it.
      - alert: XpledgerRecordsLost
        expr: >-
          sum by (deployment, source) (xpledger_dead_letters_total{reason="records_lost"} > 0
          unless xpledger_dead_letters_total{reason="records_lost"} == xpledger_dead_letters_total{reason="records_lost"} offset 1h)
        labels: { severity: page }
        annotations:
          summary: "Records of {{ $labels.source }} were deleted before they were read."
          runbook: docs/runbooks.md#records-lost

      - alert: XpledgerConflicts
        expr: sum by (deployment, source) (increase(xpledger_conflicts_total[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.source }} sends matches again with another time or amount."
          runbook: docs/runbooks.md#a-bad-game-build

      # Only the high side: beside a datacenter that gives too much, every other looks low.
      - alert: XpledgerXpAboveOthers
        expr: >-
          source:xp_per_award:ratio15m > 2 * (sum by (deployment) (source:xp:increase15m) - on (deployment) group_right () source:xp:increase15m)
          / (sum by (deployment) (source:awards:increase15m) - on (deployment) group_right () source:awards:increase15m > 1000)
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "An award from {{ $labels.source }} gives over twice the XP of one from the other datacenters."
          runbook: docs/runbooks.md#a-bad-game-build

      # A canary is too small a share of its datacenter for the rule above to see it.
      - alert: XpledgerXpAboveOtherBuilds
        expr: >-
          build:xp:increase15m / (build:awards:increase15m > 100)
          > 2 * (sum by (deployment) (build:xp:increase15m) - on (deployment) group_right () build:xp:increase15m)
          / (sum by (deployment) (build:awards:increase15m) - on (deployment) group_right () build:awards:increase15m > 100)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "An award from build {{ $labels.build }} gives over twice the XP of one from the other builds."
          runbook: docs/runbooks.md#a-bad-game-build

      - alert: XpledgerLevelUpsPaused
        expr: max by (deployment) (xpledger_level_ups_paused) > 0
        labels: { severity: page }
        annotations:
          summary: "Level-ups are paused, so no reward is paid."
          runbook: docs/runbooks.md#level-ups-are-paused

      # The factor lets a double-XP weekend begin and end in silence.
      - alert: XpledgerXpUnlikeBefore
        expr: >-
          abs(ln(source:xp_per_award:ratio15m / avg_over_time(source:xp_per_award:ratio15m[1d] offset 1h))) > scalar(ln(vector(2.5)))
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "An award from {{ $labels.source }} gives far more or far less XP than it did in the last day."
          runbook: docs/runbooks.md#a-bad-game-build

      - alert: XpledgerCurveChangeDue
        expr: max by (deployment) (xpledger_curve_change_due) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "A scheduled change of curve, or the grant that keeps its levels, is still due."
          runbook: docs/runbooks.md#a-scheduled-change-is-due

      - alert: XpledgerRecovering
        expr: sum by (deployment) (xpledger_recovery_due_records) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "Totals read low while Cassandra is refilled."
          runbook: docs/runbooks.md#a-lost-keyspace

      - alert: XpledgerRecoveryStuck
        expr: sum by (deployment) (xpledger_partition_states{state="recovering"}) > 0
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "Some players get no XP, because their owner has not caught up with the level-up topic."
          runbook: docs/runbooks.md#a-recovery-or-a-walk-does-not-end

      - alert: XpledgerWalkStuck
        expr: max by (deployment) (max_over_time(xpledger_partition_states{state="walking"}[5m])) > 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: "Level-ups that are owed after a gap or a change of curve are still being announced."
          runbook: docs/runbooks.md#a-recovery-or-a-walk-does-not-end

      - alert: XpledgerReplayDue
        expr: max by (deployment) (xpledger_replay_due_partitions) > 0
        labels: { severity: page }
        annotations:
          summary: "There is a gap: level-ups are held back, and totals may read low."
          runbook: docs/runbooks.md#a-gap

      - alert: XpledgerStandbyBehind
        expr: max by (deployment) (xpledger_standby_behind_seconds) > 60
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "A standby datacenter takes no writes, so a take-over would repeat level-ups."
          runbook: docs/runbooks.md#the-standby-is-behind

      - alert: XpledgerStandbyNeedsRepair
        expr: max by (deployment) (xpledger_standby_repair_due) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "A standby datacenter may lack the writes of an outage, so a take-over would read again from before it."
          runbook: docs/runbooks.md#the-standby-is-behind

      - alert: XpledgerFormerHomeNotDrained
        expr: max by (deployment) (xpledger_undrained_homes) > 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "The last grants and erasures of a former home have not counted."
          runbook: docs/runbooks.md#the-lost-region-returns
