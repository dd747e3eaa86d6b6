"""The `check` command: what the worker would make of a topic, and settings to start from."""
