# Avro, with its schemas in a Confluent schema registry.
input:
  topic: readings
  format: avro
  features: [temp_c, rpm]
  entity: asset
  time: ts
schema_registry:
  url: ${SCHEMA_REGISTRY_URL:-http://localhost:8081}
