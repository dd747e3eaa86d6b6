"""Has numba compile the detector, by running it. The container image does so as it is built."""

import numpy as np

from worker.detect import Detector


def precompile() -> None:
    rows = np.random.default_rng(0).standard_normal((1000, 3))
    rows[600:700] += 100
    detector = Detector(["a", "b", "c"])
    detector.process(rows)
    detector.overview(1)


if __name__ == "__main__":
    precompile()
