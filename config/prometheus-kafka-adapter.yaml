# prometheus-kafka-adapter: one sample in each message. It sets no key, so use one partition.
#   {"timestamp":"2026-01-01T00:00:00Z","value":"0.82","name":"node_load1","labels":{...}}
input:
  topic: prometheus
  features: [node_load1, "node_cpu_seconds_total.*"]
  counters: ["*_total.*"]
  entity: labels.instance
  time: timestamp
  pivot: {name: name, value: value, labels: [labels.mode, labels.cpu], interval_seconds: 10}
