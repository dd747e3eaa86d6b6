{{- define "worker.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{- define "worker.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "worker.labels" -}}
{{ include "worker.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The settings as YAML text, whether they were given as a mapping or as a file. */}}
{{- define "worker.config" -}}
{{- $config := required "Give the worker's settings: --set-file config=settings.yaml" .Values.config -}}
{{ if kindIs "string" $config }}{{ $config }}{{ else }}{{ toYaml $config }}{{ end }}
{{- end }}
