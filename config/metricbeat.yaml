# Metricbeat sends one metricset in each message. In output.kafka, set key: '%{[host.name]}'.
#   {"@timestamp":"2026-01-01T00:00:00.120Z","host":{"name":"edge1"},"system":{"cpu":{...}}}
input:
  topic: metricbeat
  features: [system.cpu.user.pct, system.memory.actual.used.pct]
  entity: host.name
  time: "@timestamp"
  pivot: {interval_seconds: 10}
