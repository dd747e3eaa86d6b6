"""Metrics, health checks and logs."""

from worker.telemetry.metrics import Metrics

__all__ = ["Metrics"]
