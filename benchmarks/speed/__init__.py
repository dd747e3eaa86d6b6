"""Speed and memory. Each module is a command: python -m benchmarks.speed.NAME."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For every contender, as the worker does for itself.
