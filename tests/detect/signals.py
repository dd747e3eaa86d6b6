"""Synthetic sensors, and a record of what a detector made of them."""

from dataclasses import dataclass

import numpy as np

from worker.detect import Detector
from worker.detect.settings import IncidentSettings, ModelSettings

NOISE = 0.1


def healthy(rows, seed=0, sensors=8, memory=0.98, noise=NOISE):
    """Sensors driven by two slow hidden loads of deviation 1, plus a little noise."""
    random = np.random.default_rng(seed)
    angles = np.linspace(0, np.pi, sensors, endpoint=False) + random.uniform(0, 0.3, sensors)
    lead_in = int(10 / (1 - memory))
    kernel = memory ** np.arange(lead_in) * np.sqrt(1 - memory**2)
    shocks = random.normal(size=(2, rows + lead_in - 1))
    loads = np.array([np.convolve(shock, kernel, "valid") for shock in shocks]).T
    clean = loads @ np.array([np.cos(angles), np.sin(angles)])
    return clean + noise * random.normal(size=(rows, sensors)) + 10 * np.arange(sensors)


def names(count):
    return [f"s{index}" for index in range(count)]


@dataclass
class Incident:
    opened: int
    cause: int  # The feature with the largest share when it opened.
    closed: int | None = None
    reason: str | None = None


class Outcome:
    def __init__(self, values, incidents=None, **model):
        self.detector = Detector(
            names(values.shape[1]), ModelSettings(**model), IncidentSettings(**(incidents or {}))
        )
        self.verdicts = verdicts = self.detector.process(values)
        self.error, self.threshold = verdicts.error, verdicts.threshold
        self.alert = verdicts.error > verdicts.threshold
        self.incidents = []
        for change in verdicts.transitions:
            if change.reason is None:
                self.incidents.append(Incident(change.row, int(change.blame.shares.argmax())))
            else:
                self.incidents[-1].closed, self.incidents[-1].reason = change.row, change.reason

    def cause_of_alert(self, row):
        (case,) = np.flatnonzero(self.verdicts.alert_rows == row)
        return int(self.verdicts.alert_blame.shares[case].argmax())


def everything(batches):
    """All that a run of verdicts says, in a form that compares bit for bit."""
    offsets = np.cumsum([0, *(len(verdicts.status) for verdicts in batches)])
    said = {
        name: b"".join(getattr(verdicts, name).tobytes() for verdicts in batches)
        for name in ("status", "error", "threshold", "evidence", "in_incident")
    }
    said["alerts"] = [
        b"".join(getattr(verdicts.alert_blame, part).tobytes() for verdicts in batches)
        for part in ("values", "expected", "shares")
    ]
    said["transitions"] = [
        (offset + t.row, t.entity, t.reason, t.peak_evidence, t.blame.shares.tobytes())
        for offset, verdicts in zip(offsets, batches, strict=False)
        for t in verdicts.transitions
    ]
    said["evicted"] = sum(verdicts.evicted for verdicts in batches)
    return said
