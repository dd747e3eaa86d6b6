"""What `check` tells a person. Text from the topic is never markup or a control code."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from worker.check.sample import Documents, Sample
from worker.check.trial import Trial
from worker.config import Settings
from worker.events import format_times
from worker.ingest.values import quoted
from worker.telemetry.logs import printable

_MOST_FIELDS = 60
_MOST_WARNINGS = 30
_PREVIEW_ROWS = 3
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1), ("ms", 1e-3))


class Page:
    def __init__(self, stream: TextIO) -> None:
        width = None if stream.isatty() else 200
        self._console = Console(
            file=stream, width=width, markup=False, emoji=False, highlight=False
        )

    def topic(self, settings: Settings, sample: Sample) -> None:
        read = (
            f"read the newest {sample.size:,} records" if sample.size else "it has no records yet"
        )
        partitions = f"{sample.partitions} partition{'s' * (sample.partitions != 1)}"
        self._console.print(f"Settings are valid. {settings.input.topic} has {partitions}; {read}.")

    def fields(self, documents: Documents) -> None:
        counts, total = documents.counts, len(documents.items)
        lines = [
            [path, f"{counts[path] / total:.0%}", quoted(documents.examples.get(path))]
            for path in sorted(counts, key=lambda path: (-counts[path], path))
        ]
        self._table("Fields", ["path", "present", "example"], lines)

    def trial(self, settings: Settings, trial: Trial) -> None:
        self._rows(trial)
        outcomes = ", ".join(f"{count:,} {name}" for name, count in trial.outcomes.most_common())
        examples = {rejection.code: rejection for rejection in trial.rejections}
        rejected = [
            f"{count:,} {code}, such as offset {examples[code].offset}: {examples[code].reason}"
            for code, count in Counter(r.code for r in trial.rejections).most_common()
        ]
        self.section("Records", [outcomes, *rejected])
        if trial.rows:
            self.section("Pace", _pace(settings, trial.seconds_per_row))
        warnings = [f"- {warning}" for warning in trial.warnings[:_MOST_WARNINGS]]
        if more := trial.warnings[_MOST_WARNINGS:]:
            warnings.append(f"and {len(more)} more")
        self.section("Likely mistakes", warnings or ["None found."])

    def section(self, title: str, lines: Sequence[str]) -> None:
        self._console.print(f"\n{title}", style="bold")
        for line in lines:
            self._console.print(f"  {printable(line)}", soft_wrap=True)

    def _rows(self, trial: Trial) -> None:
        if (rows := trial.preview) is None:
            self.section("Rows", ["None."])
            return
        last = slice(-_PREVIEW_ROWS, None)
        lines = [["time", *(time or "-" for time in format_times(rows.times[last]))]]
        for name, values in zip(trial.features, rows.values[last].T.tolist(), strict=True):
            lines.append([name, *("-" if math.isnan(x) else f"{x:.10g}" for x in values)])
        title = (
            f"Rows: {trial.rows:,}; features: {len(trial.features)}; entities: {len(trial.times):,}"
        )
        self._table(title, ["entity", *rows.entities[last]], lines)

    def _table(self, title: str, header: list[str], lines: list[list[str]]) -> None:
        self.section(title, [])
        table = Table(box=None, pad_edge=False)
        for name in header:
            table.add_column(printable(name[:100]), overflow="fold")
        for line in lines[:_MOST_FIELDS]:
            table.add_row(*(printable(cell[:100]) for cell in line))
        if len(lines) > _MOST_FIELDS:
            table.add_row(f"and {len(lines) - _MOST_FIELDS:,} more")
        self._console.print(Padding(table, (0, 0, 0, 2), expand=False))


def _pace(settings: Settings, seconds: float | None) -> list[str]:
    if not seconds:
        return ["The sample is too short to tell how long warm-up and the window last."]
    model = settings.model
    return [
        f"An entity has a row every {_duration(seconds)}.",
        f"Its warm-up ({model.warm_up:,} rows) takes {_duration(model.warm_up * seconds)}.",
        f"Its window ({model.window:,} rows) covers {_duration(model.window * seconds)}.",
    ]


def _duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= each[1] * 2), _UNITS[-1])
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"
