rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: an idle source, a takeover and a shrinking backlog wake nobody
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x28 6 12x9 }
      - { series: 'xpledger_source_connected{source="eu"}', values: 1x90 }
      - { series: 'xpledger_events_total{source="eu"}', values: 5x90 }
      - { series: 'xpledger_server_up{server="kafka", instance="a"}', values: 0x90 }
      - { series: 'xpledger_server_up{server="kafka", instance="b"}', values: 1x90 }
      - { series: 'xpledger_dead_letters_total{source="eu", reason="records_lost"}', values: 0x90 }
      - { series: 'xpledger_source_lag_records{source="eu"}', values: 900000-100x90 }
      - { series: 'xpledger_apply_lag_records', values: 900000-100x90 }
    promql_expr_test:
      - expr: &firing count by (alertname, deployment, source, server, part) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: no instance at all
    interval: 1m
    input_series:
      - { series: 'up', values: 0x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerPartitionsUnowned"}', value: 1 }

  - name: half of the partitions, and no Cassandra
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 6x90 }
      - { series: 'xpledger_server_up{server="cassandra"}', values: 0x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerPartitionsUnowned"}', value: 1 }
          - { labels: '{alertname="XpledgerServerDown", server="cassandra"}', value: 1 }

  - name: one datacenter cut off, one late and one on time
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_source_connected{source="asia"}', values: 0x90 }
      - { series: 'xpledger_event_lateness_seconds_bucket{source="us", le="900"}', values: 0x90 }
      - { series: 'xpledger_event_lateness_seconds_bucket{source="us", le="3600"}', values: 0+60x90 }
      - { series: 'xpledger_event_lateness_seconds_bucket{source="us", le="+Inf"}', values: 0+60x90 }
      - { series: 'xpledger_event_lateness_seconds_bucket{source="eu", le="1"}', values: 0+60x90 }
      - { series: 'xpledger_event_lateness_seconds_bucket{source="eu", le="+Inf"}', values: 0+60x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerSourceCutOff", source="asia"}', value: 1 }
          - { labels: '{alertname="XpledgerSourceLate", source="us"}', value: 1 }

  - name: one transaction that stays open, one that timed out, and many short ones
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_source_open_transaction_seconds{source="eu", instance="a"}', values: 0x26 10+60x9 }
      - { series: 'xpledger_source_open_transaction_seconds{source="eu", instance="b"}', values: 0x90 }
      - { series: 'xpledger_source_open_transaction_seconds{source="asia"}', values: 0x28 6 66 0x9 }
      - { series: 'xpledger_source_open_transaction_seconds{source="us"}', values: 3x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerSourceTransactionOpen", source="eu"}', value: 1 }

  - name: backlogs that grow
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_source_lag_records{source="eu"}', values: 20000+100x90 }
      - { series: 'xpledger_apply_lag_records', values: 2000+10x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerRouteBehind", source="eu"}', value: 1 }
          - { labels: '{alertname="XpledgerApplyBehind"}', value: 1 }

  - name: one bad message, and a flood
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_dead_letters_total{source="eu", reason="bad_id"}', values: 0x20 1x20 }
      - { series: 'xpledger_events_total{source="eu"}', values: 0+600x90 }
      - { series: 'xpledger_dead_letters_total{source="us", reason="bad_id"}', values: 0+600x90 }
      - { series: 'xpledger_events_total{source="us"}', values: 0x90 }
      - { series: 'xpledger_conflicts_total{source="us"}', values: 0+1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerDeadLetters", source="eu"}', value: 1 }
          - { labels: '{alertname="XpledgerDeadLetters", source="us"}', value: 1 }
          - { labels: '{alertname="XpledgerDeadLetterFlood", source="us"}', value: 1 }
          - { labels: '{alertname="XpledgerConflicts", source="us"}', value: 1 }

  - name: a loss found before the first scrape
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_dead_letters_total{source="eu", reason="records_lost"}', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerRecordsLost", source="eu"}', value: 1 }

  - name: the same loss an hour later
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_dead_letters_total{source="eu", reason="records_lost"}', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples: []

  - name: a lost keyspace
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_recovery_due_records', values: 900-1x90 }
      - { series: 'xpledger_replay_due_partitions', values: 3x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerRecovering"}', value: 1 }
          - { labels: '{alertname="XpledgerReplayDue"}', value: 1 }

  - name: a short recovery, block, yield and walk wake nobody
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_partition_states{state="recovering"}', values: 0x28 6 0x9 }
      - { series: 'xpledger_partition_states{state="blocked"}', values: 0x27 1 0x9 }
      - { series: 'xpledger_partition_states{state="walking"}', values: 0x5 12x40 }
      - { series: 'xpledger_yielded{part="apply", instance="a"}', values: 0x24 1 0x9 }
      - { series: 'xpledger_yielded{part="route", instance="a"}', values: 0x27 1 0x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: a blocked partition, with a try in between
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 11x90 }
      - { series: 'xpledger_partition_states{state="blocked"}', values: 1x28 0 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerPartitionsBlocked"}', value: 1 }

  - name: one instance yields again and again, and the other does the work
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_yielded{part="apply", instance="a"}', values: 1x22 0 1x4 0 1x9 }
      - { series: 'xpledger_yielded{part="route", instance="a"}', values: 1x90 }
      - { series: 'xpledger_yielded{part="apply", instance="b"}', values: 0x90 }
      - { series: 'xpledger_yielded{part="route", instance="b"}', values: 0x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerInstanceYielded", part="apply"}', value: 1 }
          - { labels: '{alertname="XpledgerInstanceYielded", part="route"}', value: 1 }

  - name: Route has yielded on every instance
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_yielded{part="route", instance="a"}', values: 0x24 1x9 }
      - { series: 'xpledger_yielded{part="route", instance="b"}', values: 0x24 1x9 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerRouteYielded"}', value: 1 }

  - name: a recovery that does not end
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 11x90 }
      - { series: 'xpledger_partition_states{state="recovering"}', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerPartitionsUnowned"}', value: 1 }
          - { labels: '{alertname="XpledgerRecoveryStuck"}', value: 1 }

  - name: a walk that does not end, through a restart
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_partition_states{state="walking"}', values: 12x40 0 12x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - { labels: '{alertname="XpledgerWalkStuck"}', value: 1 }

  - name: a gap
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x90 }
      - { series: 'xpledger_owned_partitions', values: 12x90 }
      - { series: 'xpledger_partition_states{state="gapped"}', values: 0x29 12 }
      - { series: 'xpledger_replay_due_partitions', values: 0x29 12 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerReplayDue"}', value: 1 }

  - name: one datacenter of three starts to give ten times the XP
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x200 }
      - { series: 'xpledger_owned_partitions', values: 12x200 }
      - { series: 'xpledger_xp_total{source="eu"}', values: 0+300x200 }
      - { series: 'xpledger_entries_total{source="eu"}', values: 0+100x200 }
      - { series: 'xpledger_xp_total{source="asia"}', values: 0+350x200 }
      - { series: 'xpledger_entries_total{source="asia"}', values: 0+100x200 }
      - { series: 'xpledger_xp_total{source="us"}', values: 0+300x119 36000+3000x80 }
      - { series: 'xpledger_entries_total{source="us"}', values: 0+100x200 }
    promql_expr_test:
      - expr: *firing
        eval_time: 150m
        exp_samples:
          - { labels: '{alertname="XpledgerXpAboveOthers", source="us"}', value: 1 }
          - { labels: '{alertname="XpledgerXpUnlikeBefore", source="us"}', value: 1 }

  - name: the only datacenter stops giving XP
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x200 }
      - { series: 'xpledger_owned_partitions', values: 12x200 }
      - { series: 'xpledger_xp_total{source="eu"}', values: 0+300x119 36000x80 }
      - { series: 'xpledger_entries_total{source="eu"}', values: 0+100x200 }
    promql_expr_test:
      - expr: *firing
        eval_time: 150m
        exp_samples:
          - { labels: '{alertname="XpledgerXpUnlikeBefore", source="eu"}', value: 1 }

  - name: a double-XP weekend, a large grant and a test server wake nobody
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x200 }
      - { series: 'xpledger_owned_partitions', values: 12x200 }
      - { series: 'xpledger_xp_total{source="eu"}', values: 0+300x119 36000+600x80 }
      - { series: 'xpledger_entries_total{source="eu"}', values: 0+100x200 }
      - { series: 'xpledger_xp_total{source="us"}', values: 0+300x119 36000+600x80 }
      - { series: 'xpledger_entries_total{source="us"}', values: 0+100x200 }
      - { series: 'xpledger_xp_total{source="grants"}', values: 0+90000x200 }
      - { series: 'xpledger_entries_total{source="grants"}', values: 0+100x200 }
      - { series: 'xpledger_xp_total{source="qa"}', values: 0+9000x200 }
      - { series: 'xpledger_entries_total{source="qa"}', values: 0+1x200 }
    promql_expr_test:
      - expr: *firing
        eval_time: 150m
        exp_samples: []

  - name: a scheduled change that stays due
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x200 }
      - { series: 'xpledger_owned_partitions', values: 12x200 }
      - { series: 'xpledger_curve_change_due', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerCurveChangeDue"}', value: 1 }

  - name: a lost region
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x200 }
      - { series: 'xpledger_owned_partitions', values: 12x200 }
      - { series: 'xpledger_standby_behind_seconds', values: 0+60x90 }
      - { series: 'xpledger_standby_repair_due', values: 1x90 }
      - { series: 'xpledger_undrained_homes', values: 1x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerFormerHomeNotDrained"}', value: 1 }
          - { labels: '{alertname="XpledgerStandbyBehind"}', value: 1 }
          - { labels: '{alertname="XpledgerStandbyNeedsRepair"}', value: 1 }

  - name: a canary of a tenth gives three times the XP, and on call pauses the level-ups
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x200 }
      - { series: 'xpledger_owned_partitions', values: 12x200 }
      - { series: 'xpledger_build_entries_total{build="411"}', values: 0+900x90 }
      - { series: 'xpledger_build_xp_total{build="411"}', values: 0+2700x90 }
      - { series: 'xpledger_build_entries_total{build="412"}', values: 0+100x90 }
      - { series: 'xpledger_build_xp_total{build="412"}', values: 0+900x90 }
      - { series: 'xpledger_level_ups_paused', values: 0x25 1x60 }
    promql_expr_test:
      - expr: count by (alertname, build) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerXpAboveOtherBuilds", build="412"}', value: 1 }
          - { labels: '{alertname="XpledgerLevelUpsPaused"}', value: 1 }

  - name: production wholly down, and another without Cassandra, beside a staging that is well
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions{deployment="prod"}', values: 12x5 }
      - { series: 'xpledger_owned_partitions{deployment="prod"}', values: 12x5 }
      - { series: 'xpledger_partitions{deployment="staging"}', values: 12x90 }
      - { series: 'xpledger_owned_partitions{deployment="staging"}', values: 12x90 }
      - { series: 'xpledger_server_up{deployment="staging", server="cassandra"}', values: 1x90 }
      - { series: 'xpledger_server_up{deployment="beta", server="cassandra"}', values: 0x90 }
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="XpledgerPartitionsUnowned", deployment="prod"}', value: 1 }
          - { labels: '{alertname="XpledgerServerDown", deployment="beta", server="cassandra"}', value: 1 }

  - name: a busy datacenter that falls silent, beside one that goes on and one that was never busy
    interval: 1m
    input_series:
      - { series: 'xpledger_partitions', values: 12x120 }
      - { series: 'xpledger_owned_partitions', values: 12x120 }
      - { series: 'xpledger_events_total{source="eu"}', values: 0+10x120 }
      - { series: 'xpledger_entries_total{source="eu"}', values: 0+60x120 }
      - { series: 'xpledger_events_total{source="us"}', values: 0+10x80 800x40 }
      - { series: 'xpledger_entries_total{source="us"}', values: 0+60x80 4800x40 }
      - { series: 'xpledger_events_total{source="test"}', values: 0+1x5 5x115 }
      - { series: 'xpledger_entries_total{source="test"}', values: 0+2x5 10x115 }
    promql_expr_test:
      - expr: *firing
        eval_time: 96m
        exp_samples:
          - { labels: '{alertname="XpledgerSourceQuiet", source="us"}', value: 1 }
