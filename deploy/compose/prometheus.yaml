global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yaml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: anomaly-worker
    # Finds every replica, after `up --scale worker=N` too.
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 5s
