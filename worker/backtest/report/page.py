"""Chooses what to show and writes the page. The limits here keep it under 5 MB."""

from collections import Counter
from collections.abc import Sequence
from typing import BinaryIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from worker.backtest import summary, sweep
from worker.backtest.measures import Measures, describe
from worker.backtest.report.charts import number
from worker.backtest.report.panels import Case, Lane, Study
from worker.backtest.report.spool import Spool
from worker.backtest.report.survey import Entity, Survey, days_covered, survey
from worker.backtest.types import Result

_FLEET_LANES = 8
_ENTITY_LANES = 12
_CASES = 12
_LISTED = 300
_STUDIES = 4
_STREAMS = 20
_NAME_LENGTH = 120


def write_page(
    file: BinaryIO, results: Sequence[Result], measures: Measures | None, spool: Spool
) -> None:
    surveys = [survey(result, spool) for result in results if result.rows]
    entities = sorted((e for found in surveys for e in found.entities.values()), key=_concern)
    owners = {
        id(episode): found.entities[episode.message.entity]
        for found in surveys
        for episode in found.result.episodes
    }
    episodes = [episode for result in results for episode in result.episodes]
    lanes = _lanes(surveys, entities)
    cases = [Case(owners[id(episode)], episode) for episode in summary.worst(episodes, _CASES)]
    studies = [Study(entity) for entity in entities[:_STUDIES]]
    _fill_traces(results, spool, [*lanes, *cases, *studies])
    page = _templates().get_template("page.html.jinja")
    text = page.render(
        results=results,
        inputs=[(result, summary.facts(result)) for result in results[:_STREAMS]],
        entities=entities,
        incidents=len(episodes),
        listed=[(owners[id(episode)], episode) for episode in summary.worst(episodes, _LISTED)],
        days=days_covered(surveys),
        rows=sum(result.rows for result in results),
        scored=sum(result.outcomes["scored"] for result in results),
        measures=describe(measures) if measures else {},
        sweep=_sweep(results),
        sweep_cap=sweep.MAX_ENTITIES,
        lanes=lanes,
        cases=cases,
        studies=studies,
    )
    file.write(text.encode())


def _concern(entity: Entity) -> tuple[bool, float]:
    return not entity.incidents, -entity.peak_evidence


def _lanes(surveys: list[Survey], entities: list[Entity]) -> list[Lane]:
    fleets = [found for found in surveys if len(found.entities) > 1]
    fleets.sort(key=lambda found: min(map(_concern, found.entities.values())))
    of_partition = {found.result.stream.partition: found for found in surveys}
    height = 240 if len(entities) == 1 else 110
    return [Lane(found, None, 170) for found in fleets[:_FLEET_LANES]] + [
        Lane(of_partition[entity.result.stream.partition], entity, height)
        for entity in entities[:_ENTITY_LANES]
    ]


def _fill_traces(
    results: Sequence[Result], spool: Spool, panels: list[Lane | Case | Study]
) -> None:
    for result in results:
        mine = [panel for panel in panels if panel.result is result]
        traces = [panel.trace for panel in mine]
        traces += [panel.feature_trace for panel in mine if isinstance(panel, Study)]
        for chunk in spool.read(result) if traces else ():
            for trace in traces:
                trace.add(chunk)


def _sweep(results: Sequence[Result]) -> list[tuple[float, int]]:
    total: Counter[float] = Counter()
    for result in results:
        total.update(result.incidents_by_sensitivity)
    return sorted(total.items())


def _name(text: str, length: int = _NAME_LENGTH) -> str:
    text = summary.printable(text)
    return text if len(text) <= length else text[: length - 1] + "\u2026"


def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "name": _name,
        "course": summary.course,
        "grouped": "{:,}".format,
        "percent": "{:.0%}".format,
    }
    return environment
