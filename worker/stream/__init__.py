"""The worker on Kafka: its loop, partitions, commits and restores."""
