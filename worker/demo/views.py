"""What the demo shows: a live screen on a terminal, and plain lines anywhere else."""

import math
from collections import Counter, deque
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from worker.demo.fleet import PUMPS, TICKS_PER_SECOND, Fault
from worker.demo.scorecard import Scorecard
from worker.demo.watch import Readings
from worker.events import Alert, Contribution, Incident

_RECENT = 4  # Lines of each kind; the screen then fits in 24.


class PlainView:
    def __init__(self, console: Console) -> None:
        self._console = console

    def say(self, line: str) -> None:
        self._console.print(Text(line), soft_wrap=True)

    def fault(self, fault: Fault) -> None:
        self.say(f"{'':8}  injected  {fault.pump}  {fault.name}")

    def message(self, message: Alert | Incident) -> None:
        self.say(_describe(message))

    def refresh(self, seconds_left: float, tick: int, readings: Readings) -> None:
        """Lines need no redrawing."""

    def close(self) -> None:
        """Nor any clearing up."""


class LiveView(PlainView):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        self._faults: dict[str, Fault] = {}
        self._alert_counts: Counter[str] = Counter()
        self._open: dict[str, Incident] = {}
        self._alerts: deque[Text] = deque(maxlen=_RECENT)
        self._incidents: deque[Text] = deque(maxlen=_RECENT)
        self._live = Live(console=console, auto_refresh=False)
        self._live.start()
        console.show_cursor(True)  # Ctrl-C before the first screen ends the process unannounced.

    def fault(self, fault: Fault) -> None:
        self._faults[fault.pump] = fault

    def message(self, message: Alert | Incident) -> None:
        line = Text(_describe(message), no_wrap=True, overflow="ellipsis")
        if isinstance(message, Alert):
            self._alert_counts[message.entity] += 1
            self._alerts.append(line)
            return
        self._incidents.append(line)
        if message.status == "firing":
            self._open[message.entity] = message
            line.stylize("bold red")
        else:
            self._open.pop(message.entity, None)
            line.stylize("green")

    def refresh(self, seconds_left: float, tick: int, readings: Readings) -> None:
        scored = readings["rows_total"]["scored"]
        progress = f"{scored:,.0f} readings scored, {math.ceil(seconds_left)} s left. Ctrl-C stops."
        screen = Group(
            Text(progress, "dim"),
            self._pumps(tick, readings["entity_evidence_ratio"]),
            *_section("Incidents", "what a person is paged for", self._incidents),
            *_section("Alerts", "single readings; about 1% of healthy ones too", self._alerts),
        )
        self._console.show_cursor(False)
        self._live.update(screen, refresh=True)

    def close(self) -> None:
        self._live.stop()

    def _pumps(self, tick: int, evidence: dict[str, float]) -> Table:
        table = Table(box=None, pad_edge=False)
        widths = {"Pump": 6, "Injected fault": 18, "Evidence": 17, "Alerts": 6, "Verdict": 24}
        for title, width in widths.items():
            table.add_column(title, width=width, no_wrap=True)
        for pump in PUMPS:
            fault, incident = self._faults.get(pump), self._open.get(pump)
            table.add_row(
                pump,
                Text(fault.name if fault and tick in fault.ticks else "", "yellow"),
                _bar(evidence.get(pump, 0)),
                f"{self._alert_counts[pump]:6}",
                Text(f"INCIDENT {incident.features[0].name}", "bold red")
                if incident
                else Text("normal", "green"),
            )
        return table


def summary(card: Scorecard, ticks: int, alerts: int) -> list[str]:
    lines = [""] if card.faults else ["", "The run was too short to inject a fault."]
    for fault, catch in card.faults.items():
        if catch:
            blamed = _main(catch.incident.features)
            outcome = f"caught in {catch.readings / TICKS_PER_SECOND:.1f} s: {blamed}"
        else:
            outcome = "missed" if fault.ticks.stop <= ticks else "missed (cut short by the end)"
        lines.append(f"{fault.pump}  {fault.name:<18}  {outcome}")
    return [
        *lines,
        f"Faults injected: {len(card.faults)}. Faults caught: {card.caught}. "
        f"False or repeated incidents: {len(card.other_incidents)}.",
        f"Alerts: {alerts:,}, on {ticks * len(PUMPS):,} readings.",
    ]


def _section(title: str, note: str, lines: Sequence[Text]) -> list[RenderableType]:
    heading = Text.assemble((title, "bold"), (f"  {note}", "dim"))
    return [heading, *lines, *[""] * (_RECENT - len(lines))]


def _bar(evidence: float) -> Text:
    """Logarithmic, and half full at the threshold of 1."""
    length = min(10, max(1, round(5 + 4 * math.log10(max(evidence, 0.01)))))
    return Text(f"{'■' * length:<10} {evidence:6.1f}", "red" if evidence > 1 else "green")


def _describe(message: Alert | Incident) -> str:
    if isinstance(message, Alert):
        time, kind = message.time, "alert"
        detail = f"{message.error / message.threshold:.1f}x threshold; {_main(message.features)}"
    elif message.status == "firing":
        time, kind = message.started, "incident"
        detail = f"firing; {_main(message.features)}"
    else:
        time, kind = message.ended, "incident"
        detail = f"resolved; {message.reason}"
    return f"{(time or '')[11:19]}  {kind:<8}  {message.entity}  {detail}"


def _main(features: list[Contribution]) -> str:
    first = features[0]
    return f"{first.name} {first.value:.4g}, expected {first.expected:.4g}"
