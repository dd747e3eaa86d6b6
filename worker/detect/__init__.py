"""Rows in, verdicts out. Arrays only: no Kafka, files or clock.

detector                   the public face; with saved (state as bytes) and overview
engine, batch              drive the compiled loop, and do what it hands back
loop, scoring, incidents   the compiled work on each row; with linear, compiled and layout
learning, entity, recipe   what one entity learns, and when; its arrays; the shared settings
window, calibration        what is remembered, and scores from rows that a model has not seen
pca, model                 what is fitted, and how
roster, clock              which entities get a place
tuning                     the constants of the method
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
