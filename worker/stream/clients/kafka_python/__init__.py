"""The adapter for kafka-python, the pure Python client."""
