apiVersion: v1
kind: Service
metadata:
  name: {{ include "worker.name" . }}
  labels: {{- include "worker.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "worker.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
