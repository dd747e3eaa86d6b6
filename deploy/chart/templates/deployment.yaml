apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "worker.name" . }}
  labels: {{- include "worker.labels" . | nindent 4 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "worker.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "worker.labels" . | nindent 8 }}
      annotations:
        # Settings are read at start, so a change must replace the pods.
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- with pick .Values "imagePullSecrets" "serviceAccountName" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/anomaly-worker/settings.yaml
            - --set=metrics.host=0.0.0.0
            - --set=metrics.port=9464
          ports:
            - name: metrics
              containerPort: 9464
          {{- if or .Values.secrets .Values.secretsAsEnv }}
          envFrom:
            {{- if .Values.secrets }}
            - secretRef:
                name: {{ include "worker.name" . }}
            {{- end }}
            {{- range .Values.secretsAsEnv }}
            - secretRef:
                name: {{ . | quote }}
            {{- end }}
          {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          # Ready means connected to Kafka. Waiting for a partition or for warm models
          # would hold up a rollout for good.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/anomaly-worker
              readOnly: true
            {{- range $number, $name := .Values.secretsAsFiles }}
            - name: secret-{{ $number }}
              mountPath: /etc/secrets/{{ $name }}
              readOnly: true
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "worker.name" . }}
        {{- range $number, $name := .Values.secretsAsFiles }}
        - name: secret-{{ $number }}
          secret:
            secretName: {{ $name | quote }}
        {{- end }}
