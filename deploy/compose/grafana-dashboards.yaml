apiVersion: 1
providers:
  - name: anomaly-worker
    type: file
    options:
      path: /etc/dashboards
