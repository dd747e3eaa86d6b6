apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "worker.name" . }}
  labels: {{- include "worker.labels" . | nindent 4 }}
data:
  settings.yaml: {{ include "worker.config" . | toJson }}
{{- with .Values.secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "worker.name" $ }}
  labels: {{- include "worker.labels" $ | nindent 4 }}
data:
  {{- range $name, $value := . }}
  {{- if not (kindIs "string" $value) }}
  {{- fail (printf "secrets.%s must be a string: quote it, or use --set-string" $name) }}
  {{- end }}
  {{ $name | quote }}: {{ $value | b64enc | quote }}
  {{- end }}
{{- end }}
