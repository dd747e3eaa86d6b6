image:
  repository: anomaly-worker  # Where you pushed the image built from deploy/Dockerfile.
  tag: ""                     # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Workers beyond the number of input partitions stand by. Ignored when keda is enabled.
replicas: 1

# Required: the worker's settings, as a mapping here or with --set-file config=settings.yaml.
# They go into a ConfigMap, so write each secret as ${NAME} or ${file:/etc/secrets/SECRET/KEY}.
config:

secrets: {}          # NAME: value. Kept in a Secret of this release; read as ${NAME}.
secretsAsEnv: []     # Names of your own Secrets. Each key is read as ${KEY}.
secretsAsFiles: []   # Names of your own Secrets. Each is mounted at /etc/secrets/SECRET/.

# A worker uses one core. Memory grows with the entities it holds.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 4Gi

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# These two need the Prometheus Operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
rules:
  enabled: false
  labels: {}
  runbookUrl: docs/runbook.md  # Where your readers find that page.

# A ConfigMap for Grafana's dashboard sidecar. One release in a cluster is enough.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Scales on consumer lag. Needs KEDA.
keda:
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  lagThreshold: 100000   # Records for each replica.
  authenticationRef: ""  # A TriggerAuthentication, if Kafka needs one.
  metadata: {}           # Adds to or overrides the Kafka trigger's fields.
