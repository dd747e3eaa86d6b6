# Vector's Kafka sink with the json codec: one metric in each message. Key it by host.
#   {"name":"load1","tags":{"host":"edge1"},"timestamp":"...","kind":"absolute","gauge":{"value":0.8}}
input:
  topic: vector
  features: [load1, network_receive_bytes_total]
  counters: [network_receive_bytes_total]
  entity: tags.host
  time: timestamp
  pivot: {name: name, value: [gauge.value, counter.value], interval_seconds: 10}
