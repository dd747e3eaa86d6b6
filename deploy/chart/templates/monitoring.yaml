{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "worker.name" . }}
  labels:
    {{- include "worker.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "worker.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "worker.name" . }}
  labels:
    {{- include "worker.labels" . | nindent 4 }}
    {{- with .Values.rules.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- /* The operator names the job after the Service. */}}
{{- $release := printf "namespace=%q,job=%q" .Release.Namespace (include "worker.name" .) }}
{{- $rules := .Files.Get "files/rules.yaml" | replace `job!=""` $release }}
spec: {{- $rules | replace "docs/runbook.md" .Values.rules.runbookUrl | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "worker.name" . }}-dashboard
  labels:
    {{- include "worker.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  anomaly-worker.json: |- {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
