"""Has numba compile the detector, by running it. The container image does so as it is built."""

import numpy as np

from worker.detect import Detector


def precompile() -> None:
    Detector(["a", "b"]).process(np.eye(2))


if __name__ == "__main__":
    precompile()
