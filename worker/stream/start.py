"""Where to start reading a partition, given its saved state and the group's offset."""

from dataclasses import dataclass

from worker.state.format import Progress
from worker.stream.clients.interface import Committed

# Tools that reset offsets leave the metadata empty, which tells their commits from ours.
OUR_METADATA = "anomaly-worker"


@dataclass(frozen=True)
class Start:
    position: int  # Read from here.
    published: int  # Up to here, learn but publish nothing.
    moved_to: int | None = None  # Then go here, as an operator asked.


def plan_start(
    start: str,
    progress: Progress | None,
    models_kept: bool,
    committed: Committed | None,
    first: int,
    end: int,
) -> Start:
    moved_to = None
    if progress is None:
        published = committed.offset if committed else first if start == "earliest" else end
    elif committed and committed.metadata == OUR_METADATA:
        # Either may be ahead: a commit without output writes no progress, and one without
        # transactions may stop after writing it.
        published = max(progress.published, committed.offset)
    else:
        published = progress.published
        if committed and committed.offset != published:
            moved_to = min(max(committed.offset, first), end)
    if progress and models_kept:
        return Start(progress.saved, published, moved_to)
    return Start(min(first, published) if start == "warm" else published, published, moved_to)
