"""Validated settings."""

from worker.config.load import load_settings
from worker.config.schema import KafkaSettings, Settings

__all__ = ["KafkaSettings", "Settings", "load_settings"]
