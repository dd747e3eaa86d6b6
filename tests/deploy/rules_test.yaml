# promtool test rules tests/deploy/rules_test.yaml
# Series have one sample a minute unless a test says otherwise.
rule_files: [../../deploy/chart/files/rules.yaml]
evaluation_interval: 15s

tests:
  - name: an incident pages at once with its features, and resolves at once
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0x10}
      - {series: 'anomaly_worker_incident_open{job="w",instance="a",entity="p\"7"}', values: _ _ 1 1 stale}
      - {series: 'anomaly_worker_incident_info{job="w",instance="a",entity="p\"7",partition="0"}', values: _ _ 1 1 stale}
      - {series: 'anomaly_worker_incident_blame_ratio{job="w",instance="a",entity="p\"7",feature="flow"}', values: _ _ .25 .25 stale}
      - {series: 'anomaly_worker_incident_blame_ratio{job="w",instance="a",entity="p\"7",feature="rpm"}', values: _ _ .7 .7 stale}
    alert_rule_test:
      - {alertname: AnomalyIncident, eval_time: 1m45s}
      - alertname: AnomalyIncident
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: w, entity: p"7, severity: critical}
            exp_annotations:
              summary: p"7 is behaving unusually.
              description: "To blame: rpm (70%), flow (25%)."
              runbook_url: docs/runbook.md#anomalyincident
      - {alertname: AnomalyIncident, eval_time: 4m}

  - name: an incident fires without a break while its partition moves to another pod
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0 0 0 stale}
      - {series: 'anomaly_worker_incident_open{job="w",instance="a",entity="p"}', values: 1 1 1 stale}
      - {series: 'anomaly_worker_incident_info{job="w",instance="a",entity="p",partition="0"}', values: 1 1 1 stale}
      # Ten minutes without an owner, then two of catching up. Another partition is fine throughout.
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="b",partition="0"}', values: _x13 600 400 0x5}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="b",partition="1"}', values: 0x20}
      - {series: 'anomaly_worker_incident_open{job="w",instance="b",entity="p"}', values: _x13 1 1 1 1 stale}
      - {series: 'anomaly_worker_incident_info{job="w",instance="b",entity="p",partition="0"}', values: _x13 1 1 1 1 stale}
    promql_expr_test:
      # One alert, active since second 0.
      - expr: ALERTS_FOR_STATE{alertname="AnomalyIncident"}
        eval_time: 16m45s
        exp_samples:
          - {labels: 'ALERTS_FOR_STATE{alertname="AnomalyIncident",job="w",entity="p",severity="critical"}', value: 0}
    alert_rule_test:
      - {alertname: AnomalyIncident, eval_time: 17m}

  - name: an incident that no worker shows is given up after an hour
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0 stale}
      - {series: 'anomaly_worker_incident_open{job="w",instance="a",entity="p"}', values: 1 stale}
      - {series: 'anomaly_worker_incident_info{job="w",instance="a",entity="p",partition="0"}', values: 1 stale}
    alert_rule_test:
      - alertname: AnomalyIncident
        eval_time: 59m
        exp_alerts: &incident
          - exp_labels: {job: w, entity: p, severity: critical}
            exp_annotations:
              summary: p is behaving unusually.
              description: "To blame: see the incidents topic."
              runbook_url: docs/runbook.md#anomalyincident
      - {alertname: AnomalyIncident, eval_time: 61m}

  - name: history does not page, but an incident still open on catching up does
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 9000 6000 3000 900 0x5}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="1"}', values: 0x9}
      - {series: 'anomaly_worker_incident_open{job="w",instance="a",entity="old"}', values: 1 1 1 1 stale}
      - {series: 'anomaly_worker_incident_info{job="w",instance="a",entity="old",partition="0"}', values: 1 1 1 1 stale}
      - {series: 'anomaly_worker_incident_open{job="w",instance="a",entity="p"}', values: 1x9}
      - {series: 'anomaly_worker_incident_info{job="w",instance="a",entity="p",partition="0"}', values: 1x9}
      - {series: 'anomaly_worker_unlisted_incidents{job="w",instance="a",partition="0"}', values: 9 9 9 9 0x5}
      - {series: 'anomaly_worker_incidents_total{job="w",instance="a"}', values: 0 50 100 150 200x5}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing",alertname=~"AnomalyIncident.*"}[9m]) unless on (entity) ALERTS{entity="p"}
        eval_time: 9m
    alert_rule_test:
      - {alertname: AnomalyIncident, eval_time: 3m45s}
      - {alertname: AnomalyIncident, eval_time: 4m, exp_alerts: *incident}

  - name: incidents past the cap page together, across a rebalance
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0 0 0 stale}
      - {series: 'anomaly_worker_unlisted_incidents{job="w",instance="a",partition="0"}', values: 0 40 40 stale}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="b",partition="0"}', values: _x5 0x10}
      - {series: 'anomaly_worker_unlisted_incidents{job="w",instance="b",partition="0"}', values: _x5 40 0x9}
    alert_rule_test:
      - {alertname: AnomalyIncidentsPastCap, eval_time: 45s}
      - alertname: AnomalyIncidentsPastCap
        eval_time: 1m
        exp_alerts: &past_cap
          - exp_labels: {job: w, severity: critical}
            exp_annotations:
              summary: 40 more incidents are open than have alerts of their own.
              runbook_url: docs/runbook.md#anomalyincidentspastcap
      - {alertname: AnomalyIncidentsPastCap, eval_time: 4m30s, exp_alerts: *past_cap}
      - {alertname: AnomalyIncidentsPastCap, eval_time: 5m, exp_alerts: *past_cap}
      - {alertname: AnomalyIncidentsPastCap, eval_time: 11m}

  - name: an incident that no scrape saw is reported, and one that was seen is not
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0x20}
      - {series: 'anomaly_worker_incidents_total{job="w",instance="a"}', values: 0 0 0 1x6 2x10}
      - {series: 'anomaly_worker_incident_open{job="w",instance="a",entity="p"}', values: _x3 1 stale}
    alert_rule_test:
      - {alertname: AnomalyIncidentsBetweenScrapes, eval_time: 4m30s}
      - {alertname: AnomalyIncidentsBetweenScrapes, eval_time: 10m15s}
      - alertname: AnomalyIncidentsBetweenScrapes
        eval_time: 10m30s
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: 1 incidents came and went without alerts of their own.
              runbook_url: docs/runbook.md#anomalyincidentsbetweenscrapes
      - {alertname: AnomalyIncidentsBetweenScrapes, eval_time: 12m}

  - name: no worker
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_build_info{job="w",instance="a"}', values: 1 1 stale}
    alert_rule_test:
      - {alertname: AnomalyWorkerAbsent, eval_time: 6m45s}
      - alertname: AnomalyWorkerAbsent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker is being scraped, so nothing is being watched.
              runbook_url: docs/runbook.md#anomalyworkerabsent

  - name: a worker that hangs, is cut off or cannot commit has stalled; an idle or restoring one has not
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_loop_age_seconds{job="w",instance="hung"}', values: 0+60x10}
      - {series: 'anomaly_worker_connected{job="w",instance="cut-off"}', values: 1 1 1 0x7}
      - {series: 'anomaly_worker_last_commit_timestamp_seconds{job="w",instance="failing"}', values: 50x10}
      - {series: 'anomaly_worker_lag_records{job="w",instance="failing",partition="0"}', values: 5x10}
      - {series: 'anomaly_worker_partition_restoring{job="w",instance="failing",partition="0"}', values: 0x10}
      - {series: 'anomaly_worker_last_commit_timestamp_seconds{job="w",instance="idle"}', values: 0x10}
      - {series: 'anomaly_worker_lag_records{job="w",instance="idle",partition="1"}', values: 0x10}
      - {series: 'anomaly_worker_partition_restoring{job="w",instance="idle",partition="1"}', values: 0x10}
      - {series: 'anomaly_worker_lag_records{job="w",instance="idle",partition="2"}', values: 5x10}
      - {series: 'anomaly_worker_partition_restoring{job="w",instance="idle",partition="2"}', values: 1x10}
    alert_rule_test:
      - {alertname: AnomalyWorkerStalled, eval_time: 7m45s}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="AnomalyWorkerStalled",alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{instance="hung"}', value: 1}
          - {labels: '{instance="cut-off"}', value: 1}
          - {labels: '{instance="failing"}', value: 1}

  - name: a partition that is behind, and one without a worker
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_partition_restoring{job="w",instance="a",partition="0"}', values: 0x20}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0x20}
      - {series: 'anomaly_worker_partition_restoring{job="w",instance="a",partition="1"}', values: 0x20}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="1"}', values: 0 900x19}
      - {series: 'anomaly_worker_partition_restoring{job="w",instance="b",partition="2"}', values: 0 stale}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="b",partition="2"}', values: 0 stale}
    alert_rule_test:
      - {alertname: AnomalyWorkerBehind, eval_time: 15m45s}
      - alertname: AnomalyWorkerBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: w, severity: critical}
            exp_annotations:
              summary: 2 partitions are behind or have no worker, so their incidents do not page.
              runbook_url: docs/runbook.md#anomalyworkerbehind

  - name: lag that grows, beside lag that shrinks
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_lag_records{job="w",instance="a",partition="0"}', values: 0+1000x20}
      - {series: 'anomaly_worker_delay_seconds{job="w",instance="a",partition="0"}', values: 0+20x20}
      - {series: 'anomaly_worker_lag_records{job="recovering",instance="a",partition="0"}', values: 50000-1000x20}
      - {series: 'anomaly_worker_delay_seconds{job="recovering",instance="a",partition="0"}', values: 900x20}
    alert_rule_test:
      - {alertname: AnomalyWorkerLagGrowing, eval_time: 11m45s}
      - alertname: AnomalyWorkerLagGrowing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: Records arrive faster than the workers read them.
              runbook_url: docs/runbook.md#anomalyworkerlaggrowing

  - name: mostly rejects, which filtered records do not dilute
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_records_total{job="w",outcome="rejected"}', values: 0+90x20}
      - {series: 'anomaly_worker_records_total{job="w",outcome="accepted"}', values: 0+10x20}
      - {series: 'anomaly_worker_records_total{job="w",outcome="filtered"}', values: 0+9000x20}
      - {series: 'anomaly_worker_records_total{job="few",outcome="rejected"}', values: 0+10x20}
      - {series: 'anomaly_worker_records_total{job="few",outcome="accepted"}', values: 0+90x20}
    alert_rule_test:
      - {alertname: AnomalyWorkerMostlyRejects, eval_time: 10m45s}
      - alertname: AnomalyWorkerMostlyRejects
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: 90% of records cannot be read.
              runbook_url: docs/runbook.md#anomalyworkermostlyrejects

  - name: most models warming up for hours, beside a fleet with a few newcomers
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_models{job="w",state="warming"}', values: 30x400}
      - {series: 'anomaly_worker_models{job="w",state="ready"}', values: 2x400}
      - {series: 'anomaly_worker_models{job="few",state="warming"}', values: 2x400}
      - {series: 'anomaly_worker_models{job="few",state="ready"}', values: 30x400}
    alert_rule_test:
      - {alertname: AnomalyWorkerStuckWarmingUp, eval_time: 5h59m}
      - alertname: AnomalyWorkerStuckWarmingUp
        eval_time: 6h
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: Most models (30) are still warming up, and give no verdicts.
              runbook_url: docs/runbook.md#anomalyworkerstuckwarmingup

  - name: lasting overflow, beside one burst
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_rows_total{job="w",status="overflow"}', values: 0+5x20}
      - {series: 'anomaly_worker_rows_total{job="burst",status="overflow"}', values: 0 500x19}
    alert_rule_test:
      - {alertname: AnomalyWorkerEntityCapReached, eval_time: 15m45s}
      - alertname: AnomalyWorkerEntityCapReached
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: Some entities get no model, because the cap on entities is reached.
              runbook_url: docs/runbook.md#anomalyworkerentitycapreached

  - name: many refits fail, beside a few
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_refits_total{job="w",outcome="failed"}', values: 0+1x20}
      - {series: 'anomaly_worker_refits_total{job="w",outcome="ok"}', values: 0+3x20}
      - {series: 'anomaly_worker_refits_total{job="few",outcome="failed"}', values: 0+1x20}
      - {series: 'anomaly_worker_refits_total{job="few",outcome="ok"}', values: 0+99x20}
    alert_rule_test:
      - {alertname: AnomalyWorkerRefitsFailing, eval_time: 15m45s}
      - alertname: AnomalyWorkerRefitsFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: 25% of refits fail, so those models grow stale.
              runbook_url: docs/runbook.md#anomalyworkerrefitsfailing

  - name: entities on several partitions
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_spread_entities{job="w"}', values: 0 12x19}
    alert_rule_test:
      - {alertname: AnomalyWorkerEntitiesSpread, eval_time: 15m45s}
      - alertname: AnomalyWorkerEntitiesSpread
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: 12 entities arrive on several partitions, so each model sees only a part.
              runbook_url: docs/runbook.md#anomalyworkerentitiesspread

  - name: input that aged out, also before a new worker's first scrape
    interval: 1m
    input_series:
      - {series: 'anomaly_worker_lost_offsets_total{job="w",instance="a"}', values: 0 0 700x58}
      - {series: 'anomaly_worker_lost_offsets_total{job="w",instance="b"}', values: _x40 700x40}
    alert_rule_test:
      - {alertname: AnomalyWorkerInputLost, eval_time: 1m45s}
      - alertname: AnomalyWorkerInputLost
        eval_time: 2m
        exp_alerts: &lost
          - exp_labels: {job: w, severity: warning}
            exp_annotations:
              summary: Kafka deleted input before it was scored.
              runbook_url: docs/runbook.md#anomalyworkerinputlost
      - {alertname: AnomalyWorkerInputLost, eval_time: 33m}
      - {alertname: AnomalyWorkerInputLost, eval_time: 40m, exp_alerts: *lost}
      - {alertname: AnomalyWorkerInputLost, eval_time: 71m}
