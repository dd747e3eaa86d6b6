"""The detector over files, or over a topic's history."""
