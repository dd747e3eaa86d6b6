# Prometheus rules for anomaly-worker, used by both the Compose stack and the Helm chart.
# docs/runbook.md has a section for each alert. The chart narrows every job!="" to its release.
groups:
  - name: anomaly-worker
    rules:
      # Partitions whose verdicts are about the present.
      - record: partition:anomaly_worker_caught_up:group
        expr: group by (namespace, job, partition) (anomaly_worker_delay_seconds{job!=""} < 300)

      # An incident starts paging once it is open on a partition that is caught up. It stops once
      # that partition is caught up without it, so a rebalance or a new pod neither resolves it nor
      # pages again. If no worker shows it for an hour, it is given up.
      - record: entity:anomaly_worker_incident_paging:group
        expr: |
          group by (namespace, job, entity) (
            anomaly_worker_incident_open{job!=""} == 1
            unless on (namespace, job, instance, entity) (
              anomaly_worker_incident_info{job!=""}
              unless on (namespace, job, partition) partition:anomaly_worker_caught_up:group{job!=""}
            )
          )
          or
          group by (namespace, job, entity) (
            entity:anomaly_worker_incident_paging:group{job!=""}
            and on (namespace, job, entity) (
              last_over_time(anomaly_worker_incident_info{job!=""}[1h])
              unless on (namespace, job, partition) partition:anomaly_worker_caught_up:group{job!=""}
            )
          )

      - alert: AnomalyIncident
        expr: entity:anomaly_worker_incident_paging:group{job!=""}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.entity }} is behaving unusually."
          description: >-
            To blame:
            {{- $blame := printf "last_over_time(anomaly_worker_incident_blame_ratio{namespace=%q,job=%q,entity=%q}[1m])" $labels.namespace $labels.job $labels.entity }}
            {{- range $rank, $feature := printf "sort_desc(max by (feature) (%s))" $blame | query }}
            {{- if $rank }},{{ end }} {{ label "feature" $feature }} ({{ value $feature | humanizePercentage }})
            {{- else }} see the incidents topic{{ end }}.
          runbook_url: docs/runbook.md#anomalyincident

      - alert: AnomalyIncidentsPastCap
        expr: |
          sum by (namespace, job) (
            max by (namespace, job, partition) (
              max_over_time(
                (
                  anomaly_worker_unlisted_incidents{job!=""}
                  and on (namespace, job, partition) partition:anomaly_worker_caught_up:group{job!=""}
                )[5m:15s]
              )
            )
          ) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} more incidents are open than have alerts of their own."
          runbook_url: docs/runbook.md#anomalyincidentspastcap

      # More incidents were counted than entities were named, by a worker that was caught up throughout.
      - alert: AnomalyIncidentsBetweenScrapes
        expr: |
          sum by (namespace, job) (
            (
              anomaly_worker_incidents_total{job!=""} - anomaly_worker_incidents_total{job!=""} offset 2m
              - on (namespace, job, instance) (
                count by (namespace, job, instance) (last_over_time(anomaly_worker_incident_open{job!=""}[3m]))
                or 0 * group by (namespace, job, instance) (anomaly_worker_incidents_total{job!=""})
              )
            ) > 0
            and on (namespace, job, instance) anomaly_worker_delay_seconds{job!=""} offset 2m
            unless on (namespace, job, instance) max_over_time(anomaly_worker_delay_seconds{job!=""}[3m]) >= 300
            unless on (namespace, job, instance) max_over_time(anomaly_worker_unlisted_incidents{job!=""}[3m]) > 0
          )
        for: 30s
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} incidents came and went without alerts of their own."
          runbook_url: docs/runbook.md#anomalyincidentsbetweenscrapes

      - alert: AnomalyWorkerAbsent
        expr: absent(anomaly_worker_build_info{job!=""})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No worker is being scraped, so nothing is being watched.
          runbook_url: docs/runbook.md#anomalyworkerabsent

      - alert: AnomalyWorkerStalled
        expr: |
          group by (namespace, job, instance) (
            anomaly_worker_loop_age_seconds{job!=""} > 120
            or anomaly_worker_connected{job!=""} == 0
            or (
              time() - anomaly_worker_last_commit_timestamp_seconds{job!=""} > 120
              and on (namespace, job, instance) (
                anomaly_worker_lag_records{job!=""} > 0 and anomaly_worker_partition_restoring{job!=""} == 0
              )
            )
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Worker {{ $labels.instance }} is running but commits nothing."
          runbook_url: docs/runbook.md#anomalyworkerstalled

      # AnomalyIncident is silent on these partitions, so that silence is itself a page.
      - alert: AnomalyWorkerBehind
        expr: |
          count by (namespace, job) (
            group by (namespace, job, partition) (last_over_time(anomaly_worker_partition_restoring{job!=""}[6h]))
            unless partition:anomaly_worker_caught_up:group{job!=""}
          )
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} partitions are behind or have no worker, so their incidents do not page."
          runbook_url: docs/runbook.md#anomalyworkerbehind

      - record: job:anomaly_worker_lag_records:sum
        expr: sum by (namespace, job) (max by (namespace, job, partition) (anomaly_worker_lag_records{job!=""}))

      - alert: AnomalyWorkerLagGrowing
        expr: |
          deriv(job:anomaly_worker_lag_records:sum{job!=""}[5m]) > 0
          and on (namespace, job) anomaly_worker_delay_seconds{job!=""} > 30
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Records arrive faster than the workers read them.
          runbook_url: docs/runbook.md#anomalyworkerlaggrowing

      - alert: AnomalyWorkerMostlyRejects
        expr: |
          sum by (namespace, job) (rate(anomaly_worker_records_total{job!="",outcome="rejected"}[10m]))
          /
          sum by (namespace, job) (rate(anomaly_worker_records_total{job!="",outcome=~"accepted|rejected"}[10m]))
          > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of records cannot be read."
          runbook_url: docs/runbook.md#anomalyworkermostlyrejects

      - alert: AnomalyWorkerStuckWarmingUp
        expr: |
          sum by (namespace, job) (anomaly_worker_models{job!="",state="warming"})
          > sum by (namespace, job) (anomaly_worker_models{job!="",state="ready"})
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "Most models ({{ $value }}) are still warming up, and give no verdicts."
          runbook_url: docs/runbook.md#anomalyworkerstuckwarmingup

      - alert: AnomalyWorkerEntityCapReached
        expr: sum by (namespace, job) (increase(anomaly_worker_rows_total{job!="",status="overflow"}[10m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Some entities get no model, because the cap on entities is reached.
          runbook_url: docs/runbook.md#anomalyworkerentitycapreached

      - alert: AnomalyWorkerRefitsFailing
        expr: |
          sum by (namespace, job) (increase(anomaly_worker_refits_total{job!="",outcome="failed"}[1h]))
          /
          sum by (namespace, job) (increase(anomaly_worker_refits_total{job!=""}[1h]))
          > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of refits fail, so those models grow stale."
          runbook_url: docs/runbook.md#anomalyworkerrefitsfailing

      - alert: AnomalyWorkerEntitiesSpread
        expr: sum by (namespace, job) (anomaly_worker_spread_entities{job!=""}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} entities arrive on several partitions, so each model sees only a part."
          runbook_url: docs/runbook.md#anomalyworkerentitiesspread

      # Not increase(): a worker often finds the gap before it is first scraped.
      - alert: AnomalyWorkerInputLost
        expr: |
          group by (namespace, job) (
            anomaly_worker_lost_offsets_total{job!=""} > 0
            unless anomaly_worker_lost_offsets_total{job!=""} == anomaly_worker_lost_offsets_total{job!=""} offset 30m
          )
        labels:
          severity: warning
        annotations:
          summary: Kafka deleted input before it was scored.
          runbook_url: docs/runbook.md#anomalyworkerinputlost
