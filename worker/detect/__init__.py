"""Rows in, verdicts out. Arrays only: no Kafka, files or clock.

pca, model                 the mathematics: what is fitted, and how
window, calibration        what is remembered, and how thresholds follow from it
entity                     when one entity learns, refits and adopts
loop, scoring, incidents   the compiled work on each row (with compiled, layout and linear)
roster, clock              which entities get a place
detector, saved            the public face, and its state as bytes
tuning                     every constant of the method
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from worker.detect.detector import Detector
    from worker.detect.pca import CorrelationPCA

__all__ = ["CorrelationPCA", "Detector"]

_HOMES = {"CorrelationPCA": "pca", "Detector": "detector"}


def __getattr__(name: str) -> object:
    # On demand, so that reading settings does not wait for numba.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
