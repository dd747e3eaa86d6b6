# Every setting, at its default. Values may use ${ENV}, ${ENV:-default} and ${file:PATH}.

kafka:
  bootstrap_servers: localhost:9092   # Several may be given, with commas or as a list.
  group_id: anomaly-worker            # Workers of one group share the input's partitions.
  client: kafka-python                # Or confluent, which is several times faster.
  delivery: exactly_once              # Or at_least_once, for clusters without transactions.
  session_timeout_seconds: 45         # How long a dead worker's partitions wait for another.
  options: {}                         # Passed to the chosen client, in its own spelling.
  # See docs/security.md.
  # tls:                              # Or `tls: true`, to trust the system's authorities.
  #   ca_file: /etc/kafka/ca.pem
  #   certificate_file: /etc/kafka/user.pem
  #   key_file: /etc/kafka/user.key
  #   key_password: ${KAFKA_KEY_PASSWORD}
  # sasl:
  #   mechanism: SCRAM-SHA-512        # Or SCRAM-SHA-256, PLAIN.
  #   username: anomaly-worker
  #   password: ${file:/run/secrets/kafka-password}

# See docs/inputs.md.
input:
  topic: metrics
  format: json                        # Or influx, avro.
  start: earliest                     # For a new group. Or latest; or warm: learn from the
                                      # history, and alert only from now.
  features: [temp_c, rpm]             # Dotted paths or glob patterns. No default: `run` needs it.
  exclude: []                         # Paths or patterns to take out of the features.
  entity: null                        # Each value gets its own model. A path; "@key" for the
                                      # record's key; null for one model per partition.
                                      # `run` needs it written out.
  time: null                          # A path; null for the record's timestamp.
  counters: []                        # Features that only go up; modelled as rates.
  where: {}                           # Path: value, or a list of values. Others are skipped.
  snapshots: false                    # Whether to score the old rows of a Debezium snapshot.
  # pivot:                            # Joins records into one row per entity and interval.
  #   name: name                      # Where the metric's name is.
  #   value: value                    # Where its number is.
  #   labels: []                      # Paths whose values extend the name.
  #   interval_seconds: 10

schema_registry:                      # For Avro.
  url: null
  username: null
  password: null
  ca_file: null
  certificate_file: null
  key_file: null
  key_password: null

# See docs/messages.md. Missing topics are created. null turns one of the first three off.
output:
  alerts_topic: anomaly.alerts
  incidents_topic: anomaly.incidents
  dead_letter_topic: anomaly.rejected
  state_topic: null                   # null: <group_id>.<input.topic>.state

# See docs/detection.md. Counts are in rows of one entity.
model:
  error: standardized                 # Or euclidean, squared, weighted.
  components: 0.9                     # A whole number is a count; a fraction, a share of variance.
  rescale: false                      # Whether to restore each reconstructed feature's deviation.
  percentile: 99                      # Errors above it give an alert.
  window: 10000
  refit_every: 1000                   # Sooner while the window is young.
  warm_up: 200                        # Rows before the first verdict.
  min_deviation: {}                   # Feature or pattern: the smallest move that matters.

incidents:
  sensitivity: 1.0                    # Higher finds more, and pages more.
  hold: 1000                          # Rows before a lasting change is the new normal; or never.
  no_data_seconds: 600                # Silence that resolves an open incident as no_data.

entities:
  max_per_partition: 20000            # Past it, new ids only replace others that have no model.
  idle_seconds: 604800                # By record time. An entity silent for this long is dropped.

# A record past one of the first four goes to the dead-letter topic.
limits:
  message_bytes: 4194304
  nesting: 32
  id_length: 256
  batch_items: 20000                  # Rows in one record.
  features: 2000
  tracked_entities: 50000             # Per partition: entities with counters or partial rows.
  discovery_bytes: 67108864           # Per partition: records held while patterns find features.

# See docs/guarantees.md.
state:
  input_ratio: null                   # Save after reading this many times the last checkpoint's
                                      # size. Lower restores sooner, and writes more.
                                      # null: 5 for confluent, 2.5 for kafka-python.
  max_age_seconds: null               # Or when unsaved input is this old; null: a quarter of the
                                      # input topic's retention.

# See docs/metrics.md.
metrics:
  # port: 9464                        # Left out: the first free one from 9464. null: no server.
  host: 0.0.0.0
  max_incident_series: 500            # Open incidents that get a series of their own.
  top_entities: 20                    # The most unusual entities that get series.

log:
  level: info                         # Or debug, warning, error.
  format: text                        # Or json.
