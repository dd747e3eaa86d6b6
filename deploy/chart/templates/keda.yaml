{{- if .Values.keda.enabled }}
{{- $config := include "worker.config" . | fromYaml }}
{{- $kafka := $config.kafka | default dict }}
{{- $input := $config.input | default dict }}
{{- $trigger := dict
  "bootstrapServers" ($kafka.bootstrap_servers | default "localhost:9092" | join ",")
  "consumerGroup" ($kafka.group_id | default "anomaly-worker")
  "topic" ($input.topic | default "metrics")
  "lagThreshold" (.Values.keda.lagThreshold | int64)
}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "worker.name" . }}
  labels: {{- include "worker.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "worker.name" . }}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change moves partitions, and their models must be loaded again.
        scaleDown:
          stabilizationWindowSeconds: 1800
  triggers:
    - type: kafka
      metadata:
        {{- range $name, $value := mergeOverwrite $trigger .Values.keda.metadata }}
        {{- if contains "${" (toString $value) }}
        {{- fail (printf "KEDA cannot expand ${...} from the settings: set keda.metadata.%s" $name) }}
        {{- end }}
        {{ $name }}: {{ $value | quote }}
        {{- end }}
      {{- with .Values.keda.authenticationRef }}
      authenticationRef:
        name: {{ . | quote }}
      {{- end }}
{{- end }}
