apiVersion: v2
name: anomaly-worker
description: Streaming anomaly detection for Kafka
type: application
version: 0.1.0
appVersion: 0.1.0
