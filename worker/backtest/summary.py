"""What a backtest prints."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from worker.backtest.measures import Measures, describe
from worker.backtest.report.charts import number
from worker.backtest.types import Episode, Result

_WIDTH = 100
_INDENT = 21
_NAMES_SHOWN = 100
_INCIDENTS_SHOWN = 10

Facts = list[tuple[str, str]]  # A heading, which may be empty, and its text.


def summarise(results: Sequence[Result], measures: Measures | None) -> str:
    sections = [(result.stream.name, facts(result) + _incidents(result)) for result in results]
    if len(results) > 1:
        sections.append((f"All {len(results)} streams", _totals(results)))
    if measures is not None:
        sections.append(("Against the labels", list(describe(measures).items())))
    return "\n\n".join("\n".join(_lines(*section)) for section in sections)


def facts(result: Result) -> Facts:
    """How a stream was read, and what became of its rows."""
    scored = result.outcomes["scored"]
    share = f" ({result.alerts / scored:.2%} of scored rows)" if scored else ""
    missing = [f"{name} {count:,}" for name, count in result.missing.most_common() if count]
    missing += [f"labels {result.unlabelled:,} (not judged)"] if result.unlabelled else []
    return [
        ("Features", f"{len(result.features):,}: {_some(result.features)}"),
        *_under("Not features", _left_out(result)),
        ("Entities", f"{len(result.entities):,}"),
        ("Rows", _outcomes(result.outcomes)),
        *_under("First rejected", result.first_rejections),
        *_under("Missing values", [_some(missing)] if missing else []),
        *_under("Notes", [*result.stream.notes, *_why_unscored(result)]),
        ("Alerts", f"{result.alerts:,}{share}"),
    ]


def worst(episodes: Iterable[Episode], count: int) -> list[Episode]:
    """The incidents with the highest evidence, in their own order."""
    numbered = sorted(enumerate(episodes), key=lambda pair: -pair[1].message.peak_evidence)
    return [episode for _, episode in sorted(numbered[:count], key=lambda pair: pair[0])]


def course(episode: Episode) -> str:
    message = episode.message
    since = f"{message.started[:19].replace('T', ' ')} UTC, " if message.started else ""
    if episode.closing_row is None:
        return f"{since}from row {episode.first_row}, still open"
    return f"{since}rows {episode.first_row} to {episode.closing_row}, {message.reason}"


def printable(text: str) -> str:
    """Names from a file must not move the cursor or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _left_out(result: Result) -> list[str]:
    features, by_reason = set(result.features), defaultdict(list)
    for name, reason in result.stream.columns.items():
        if name not in features:
            by_reason[reason].append(name)
    return [f"{_some(names)}: {reason}" for reason, names in by_reason.items()]


def _why_unscored(result: Result) -> list[str]:
    if result.outcomes["scored"] or not result.outcomes["warming up"]:
        return []
    warm_up = result.stream.settings.model.warm_up
    return [
        f"No row was scored: each entity first learns from {warm_up} rows or more "
        "(model.warm_up). For a short file, try --fit-on all."
    ]


def _outcomes(outcomes: Counter[str]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in (+outcomes).most_common())


def _incidents(result: Result) -> Facts:
    shown = worst(result.episodes, _INCIDENTS_SHOWN)
    cut = f"; the {len(shown)} strongest:" if len(shown) < len(result.episodes) else ""
    lines = [f"{len(result.episodes):,}{cut}"]
    for episode in shown:
        message = episode.message
        who = f"{message.entity}: " if result.stream.settings.input.entity else ""
        lines.append(f"{who}{course(episode)}, peak {number(message.peak_evidence, 3)}")
        lines += [
            f"  {feature.name} {number(feature.value)}, expected {number(feature.expected)} "
            f"({feature.share:.0%})"
            for feature in message.features[:3]
        ]
    return _under("Incidents", lines)


def _totals(results: Sequence[Result]) -> Facts:
    return [
        ("Rows", _outcomes(sum((result.outcomes for result in results), Counter()))),
        ("Alerts", f"{sum(result.alerts for result in results):,}"),
        ("Incidents", f"{sum(len(result.episodes) for result in results):,}"),
    ]


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _under(heading: str, texts: Sequence[str]) -> Facts:
    return [("" if position else heading, text) for position, text in enumerate(texts)]


def _lines(title: str, found: Facts) -> Iterator[str]:
    yield printable(title)
    for heading, text in found:
        yield textwrap.fill(
            printable(text),
            _WIDTH,
            initial_indent=f"  {heading}".ljust(_INDENT),
            subsequent_indent=" " * (_INDENT + 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
