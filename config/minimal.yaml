# The least that `anomaly-worker run` needs. full.yaml shows every setting.
kafka:
  bootstrap_servers: localhost:9092
input:
  topic: metrics
  features: [temp_c, rpm, pressure_bar, current_a]
  entity: host
