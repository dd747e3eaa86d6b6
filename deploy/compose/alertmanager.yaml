route:
  receiver: pager
  # One notification for a fault that hits many entities. Add `entity` for one each.
  group_by: [alertname, namespace, job]
  group_wait: 5s
  group_interval: 15s
  repeat_interval: 4h

receivers:
  - name: pager
    webhook_configs:
      - url: http://pager:8080/
        send_resolved: true

# The cause is enough.
inhibit_rules:
  - source_matchers: ['alertname="AnomalyWorkerStalled"']
    target_matchers: ['alertname=~"AnomalyWorkerBehind|AnomalyWorkerLagGrowing"']
    equal: [namespace, job]
