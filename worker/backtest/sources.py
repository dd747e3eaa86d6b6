"""Replays files, one after another, or the partitions of a topic, side by side."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from worker.backtest.background import read_ahead
from worker.backtest.files.reader import open_stream, stream_name
from worker.backtest.files.types import Dialect
from worker.backtest.progress import Progress
from worker.backtest.replay import Job, Replay
from worker.backtest.summary import printable
from worker.backtest.types import Result, Stream
from worker.config import Settings
from worker.errors import UserError


def replay_files(
    paths: Sequence[str], dialect: Dialect, settings: Settings, job: Job, progress: Progress
) -> list[Result]:
    """Each file takes the place of a partition, which keeps the ids of their messages apart."""
    results = []
    for partition, path in enumerate(paths):
        stream = Stream(stream_name(path), partition, settings)
        with (
            _naming(stream.name),
            open_stream(path, stream, job.label, dialect) as opened,
            closing(read_ahead(opened.batches)) as batches,
        ):
            replay = Replay(opened.stream, job)
            for batch in batches:
                replay.feed(batch)
                progress(replay.result, opened.share_read())
            results.append(replay.finish())
            _check_usable(results[-1:], job.label)
    return results


def replay_topic(settings: Settings, job: Job, progress: Progress) -> list[Result]:
    # Files need no Kafka client.
    from worker.stream.clients import connect
    from worker.stream.sample import input_partitions, read_topic

    topic = settings.input.topic
    if not settings.input.features:
        raise UserError(f"name a FILE, or set input.features to replay the topic {topic}")
    with closing(connect(settings.kafka)) as client:
        count = input_partitions(client, topic)
    replays: dict[int, Replay] = {}
    with _naming(f"topic {topic}"):
        for partition, records in read_topic(settings):
            if partition not in replays:
                name = f"{topic}, partition {partition}"
                replays[partition] = Replay(Stream(name, partition, settings, count), job)
            replays[partition].feed(records)
            progress(replays[partition].result, None)
        results = [replays[partition].finish() for partition in sorted(replays)]
        _check_usable(results, job.label)
    _note_spread(results)
    return results


def _check_usable(results: list[Result], label: str | None) -> None:
    """Input that gives no rows, or lacks a field throughout, is a mistake and not a result."""
    hints = [hint for r in results for hint in (*r.first_rejections[:1], *r.stream.notes)][:4]
    read = [result for result in results if result.rows]
    if not read:
        fates = sorted({fate for result in results for fate in +result.outcomes})
        problem = f"every row was {' or '.join(fates)}" if fates else "holds no data rows"
        raise UserError("; ".join([problem, *hints]))
    for name in read[0].features:
        if all(r.missing[name] == r.rows and name not in r.stream.columns for r in read):
            raise UserError("; ".join([f"no row has the feature {name}", *hints]))
    if label is not None and all(result.unlabelled == result.rows for result in read):
        known = [name for name in read[0].stream.columns if name != label]
        fields = f"; the other fields are {', '.join(known[:20])}" if known else ""
        raise UserError(f"--labels {label}: no row has a 0 or a 1 there{fields}")


def _note_spread(results: list[Result]) -> None:
    earlier: set[str] = set()
    for result in results:
        if shared := earlier.intersection(result.entities):
            result.stream.notes.append(
                f"{len(shared):,} entities, such as {min(shared)}, are also on another partition, "
                "so each model sees only some of their rows. Key the records by entity."
            )
        earlier.update(result.entities)


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(printable(f"{source}: {error}")) from None
