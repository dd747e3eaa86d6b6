"""Each table of the docs, as rows of cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.detection import product
from benchmarks.detection.measures import TEP_FALSE_ALARMS, Figures, Outcome, measure
from benchmarks.detection.product import Variant
from benchmarks.detection.recordings import SERVERS, Recording

Rows = Iterator[list[str]]

DEFAULTS = Variant("Defaults")
SENSITIVITIES = (0.25, 0.5, 1, 2, 4)
ABLATIONS = (
    Variant("No hold (1 row)", settings=("incidents.hold=1",)),
    Variant("No prediction", constants={"MAX_LAGGED_FEATURES": 0}),
    Variant("No pull to own past", constants={"OWN_PAST": 0.0}),
    Variant("No clipping", constants={"SURPRISE_CLIP": 1e30}),
    Variant("No extrapolation discount", constants={"EXTRAPOLATION": 0.0}),
    Variant("No separate weighing", constants={"SEPARATELY": 0.0}),
    Variant("No smoothing", constants={"SMOOTHING": 1.0}),
    Variant("No allowance for unrest", constants={"UNREST_ALLOWANCE": 0.0}),
    Variant("No allowance for youth", constants={"YOUTH_ROWS": 0}),
    Variant("No learning from blips", constants={"BLIP": 0}),
    Variant("No quarantine", constants={"QUARANTINE": 0}),
    Variant("No far-out or spike signs", constants={"FAR_OUT": 1e6, "SPIKE_RATE": 1e6}),
)
# Russell, Chiang and Braatz 2000: the share of faulty rows that PCA's Q statistic misses.
PUBLISHED_MISSES = (
    *(0.003, 0.014, 0.991, 0.038, 0.746, 0, 0, 0.024, 0.981, 0.659, 0.356),
    *(0.025, 0.045, 0, 0.973, 0.755, 0.108, 0.101, 0.873, 0.550, 0.570),
)
TOLERANCE = 0.03

INCIDENTS = "{found:.2f} / {false:.1f} / {time:.1%}"
COLUMNS = {  # Heading: the group of recordings, and how its figures are shown.
    "SKAB F1 / false alarms": ("skab", "{f1:.3f} / {time:.1%}"),
    "TEP rolling": ("tep", "{detected:.3f}"),
    "TEP frozen": ("tep frozen", "{detected:.3f}"),
    "SMD AP": ("smd", "{precision:.3f}"),
    "ASD AP": ("asd", "{precision:.3f}"),
    "SMD found / false / time": ("smd", INCIDENTS),
    "ASD found / false / time": ("asd", INCIDENTS),
    "SMD cause": ("smd", "{cause:.3f}"),
}


@dataclass(frozen=True)
class Bench:
    recordings: Sequence[Recording]
    inputs: Path
    cache: Path

    @property
    def whole(self) -> list[Recording]:
        """Without the cold starts."""
        return [recording for recording in self.recordings if not recording.start]

    def run(self, variant: Variant) -> dict[str, Figures]:
        return _figures(product.run(variant, self.whole, self.inputs))


def defaults(bench: Bench) -> Rows:
    yield ["Files", *COLUMNS]
    outcomes = product.run(DEFAULTS, bench.recordings, bench.inputs)
    for name, tuning in (("All", None), ("Tuning", True), ("Held out", False)):
        yield _row(name, _figures(outcomes, tuning))
    figures = _figures(outcomes)
    yield _row("All, cold start", {group: figures[f"{group} cold"] for group in SERVERS})


def peers(bench: Bench) -> Rows:
    """In each data set, a peer gets the settings that did best on its tuning files."""
    from benchmarks.detection import peers  # River is needed for this table only.

    yield ["Detector", *COLUMNS]
    yield _row("anomaly-worker", bench.run(DEFAULTS))
    for peer, settings in peers.PEERS.items():
        candidates = [
            [
                peers.outcome_of(peers.scores_of(peer, setting, r, bench.cache), smoothing, r)
                for r in bench.whole
            ]
            for setting in settings
            for smoothing in peers.SMOOTHINGS
        ]
        results = [(_figures(outcomes, True), _figures(outcomes)) for outcomes in candidates]
        best = {
            group: max(results, key=lambda result: _merit(group, result[0][group]))[1][group]
            for group in results[0][0]
        }
        yield _row(peer, best)


def ablation(bench: Bench) -> Rows:
    yield ["Variant", *COLUMNS]
    for variant in (DEFAULTS, *ABLATIONS):
        yield _row(variant.name, bench.run(variant))


def sensitivity(bench: Bench) -> Rows:
    headings = [h for h, (group, shown) in COLUMNS.items() if group == "skab" or shown == INCIDENTS]
    yield ["`incidents.sensitivity`", *headings]
    for value in SENSITIVITIES:
        variant = Variant(str(value), settings=(f"incidents.sensitivity={value}",))
        yield _row(variant.name, bench.run(variant), headings)


def textbook(bench: Bench) -> Rows:
    """Plain PCA on Tennessee Eastman, against the published table."""
    frozen = sorted((r for r in bench.recordings if r.fit_on), key=lambda r: r.path)
    errors = [
        product.backtest(r, bench.inputs, ["model.components=11"])[0]["error"].to_numpy()
        for r in frozen
    ]
    limit = np.sort(errors[0][frozen[0].first_judged :])[-TEP_FALSE_ALARMS]
    misses = [
        np.mean(error[r.first_judged :][r.judged_labels()] <= limit)
        for r, error in zip(frozen[1:], errors[1:], strict=True)
    ]
    yield ["Fault", "Missed", "Published"]
    for fault, pair in enumerate(zip(misses, PUBLISHED_MISSES, strict=True), start=1):
        yield [str(fault), *(f"{share:.3f}" for share in pair)]
    worst = np.abs(np.subtract(misses, PUBLISHED_MISSES)).max()
    yield ["Largest difference", f"{worst:.3f}", ""]
    if worst > TOLERANCE:
        raise SystemExit(f"The published table is not reproduced within {TOLERANCE}.")


def _figures(outcomes: Sequence[Outcome], tuning: bool | None = None) -> dict[str, Figures]:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.recording.group].append(outcome)
    return {group: measure(members, tuning) for group, members in groups.items()}


def _merit(group: str, figures: Figures) -> float:
    return figures["f1" if group == "skab" else "precision" if group in SERVERS else "detected"]


def _row(
    name: str, figures: dict[str, Figures], headings: Sequence[str] = (*COLUMNS,)
) -> list[str]:
    columns = [COLUMNS[heading] for heading in headings]
    cells = [shown.format(**figures[group]) if group in figures else "" for group, shown in columns]
    return [name, *(cell.replace("nan", "") for cell in cells)]


TABLES = {table.__name__: table for table in (defaults, textbook, sensitivity, peers, ablation)}
