"""Has numba compile the detector, by running it. The container image does so as it is built."""

import numpy as np

from worker.detect import Detector
from worker.detect.settings import ModelSettings


def precompile() -> None:
    detector = Detector(["a", "b"])
    detector.process(np.random.default_rng(0).normal(size=(ModelSettings().warm_up + 1, 2)))


if __name__ == "__main__":
    precompile()
