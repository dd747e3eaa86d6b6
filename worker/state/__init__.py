"""Pipelines to and from records of the compacted state topic. Imports no Kafka client."""
