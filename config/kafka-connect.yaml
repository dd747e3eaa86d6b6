# Kafka Connect's JsonConverter. Paths start inside the payload; the schema decodes its decimals.
#   {"schema":{...},"payload":{"asset":"p7","temp_c":"G9U=","rpm":1480,"ts":1767225600000}}
input:
  topic: readings
  features: [temp_c, rpm]
  entity: asset
  time: ts
