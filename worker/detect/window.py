"""The rolling window: a ring of blocks, each holding the moments and top scores of its rows.

A block is one row of numbers:

counts    its rows, the sum of the logarithms of their levels, and how many of each score
origin    its first row; sums are taken about it, so a large offset costs no precision
products  the upper triangle of Y'Y, where a row of Y is 1, then a stacked row less the origin
tails     each score's largest values, as a min-heap: enough for the window's exact percentile
"""

import math
from functools import lru_cache

import numpy as np

from worker.detect import layout as at
from worker.detect import tuning
from worker.detect.layout import Integers
from worker.detect.pca import Moments
from worker.detect.sums import LOG_LEVELS, ORIGIN, ROWS, SCORE_COUNTS, add_moments, add_score
from worker.detect.verdicts import Floats


class Shape:
    """Where things are in the blocks of one kind of window."""

    def __init__(self, width: int, lags: int, tails: tuple[int, ...]) -> None:
        self.width, self.lags, self.tails = width, lags, tails
        self.stacked = width * (lags + 1)
        side = self.stacked + 1
        self.origin = slice(ORIGIN, ORIGIN + width)
        self.products = slice(self.origin.stop, self.origin.stop + side * (side + 1) // 2)
        ends = np.cumsum([self.products.stop, *tails]).tolist()
        self.tail = [slice(*ends[score : score + 2]) for score in range(at.SCORES)]
        self.size: int = ends[-1]


shape_of = lru_cache(maxsize=256)(Shape)


def tail_length(rows: int, percentile: float) -> int:
    return math.ceil(rows * (1 - percentile / 100)) + 2


class Window:
    def __init__(self, shape: Shape, blocks: Floats | None = None, newest: int = 0) -> None:
        self.shape = shape
        self.blocks = np.zeros((tuning.BLOCKS, shape.size)) if blocks is None else blocks
        self.newest = newest

    @property
    def rows(self) -> int:
        return int(sum(self.blocks[:, ROWS].tolist()))

    @property
    def newest_rows(self) -> int:
        return int(self.blocks[self.newest, ROWS])

    def start_block(self) -> None:
        """Begin a new block in the place of the oldest."""
        self.newest = (self.newest + 1) % len(self.blocks)
        self.blocks[self.newest] = 0

    def trim(self, most: int) -> None:
        """Drop old blocks until no more than `most` rows remain, or only the newest block."""
        for age in range(1, len(self.blocks)):
            if self.rows <= most:
                return
            self.blocks[(self.newest + age) % len(self.blocks)] = 0

    def add_rows(self, rows: Floats, columns: Integers) -> None:
        """Add consecutive rows. The first `lags` serve as history only; a row with NaN is a gap."""
        shape = self.shape
        scratch = np.empty((shape.width + 1) * len(rows)), np.empty(shape.stacked + 1, np.int64)
        add_moments(rows, columns, shape.lags, self.blocks[self.newest], *scratch)

    def add_scores(self, rows: Floats, block: int | None = None) -> None:
        """Add the scores that end these rows to the newest block, or another."""
        target = self.blocks[self.newest if block is None else block]
        for score, place in enumerate(self.shape.tail):
            add_score(rows, score, target, target[place])

    def move(self, step: Floats) -> None:
        """As if every row so far had been greater by `step`."""
        self.blocks[:, self.shape.origin] += step

    def forget_scores(self, score: int) -> None:
        self.blocks[:, SCORE_COUNTS + score] = 0
        self.blocks[:, self.shape.tail[score]] = 0

    def percentile(self, score: int, percentile: float, enough: float = math.inf) -> float | None:
        """Over the newest blocks that hold `enough` scores, interpolated; None without any."""
        counts = self.blocks[:, SCORE_COUNTS + score].tolist()
        count, used = 0.0, []
        for age in range(len(counts)):
            if count < enough:
                used.append(self.newest - age)
                count += counts[self.newest - age]
        if not count:
            return None
        falling = np.sort(self.blocks[used, self.shape.tail[score]], axis=None)[::-1]
        rank = min((count - 1) * (1 - percentile / 100), len(falling) - 2)
        above, below = falling[int(rank) : int(rank) + 2].tolist()
        return float(above + (below - above) * (rank % 1))

    def usual_level(self) -> float:
        """The geometric mean; 1 without any."""
        count = sum(self.blocks[:, SCORE_COUNTS + at.LEVEL_SCORE].tolist())
        return math.exp(sum(self.blocks[:, LOG_LEVELS].tolist()) / max(count, 1))

    def reshaped(self, shape: Shape) -> "Window":
        """The same window with tails of other lengths."""
        window = Window(shape, newest=self.newest)
        window.blocks[:, : shape.products.stop] = self.blocks[:, : shape.products.stop]
        for old, new in zip(self.shape.tail, shape.tail, strict=True):
            kept = min(old.stop - old.start, new.stop - new.start)
            window.blocks[:, new.stop - kept : new.stop] = np.sort(self.blocks[:, old])[:, -kept:]
        return window


def merge(shape: Shape, blocks: Floats) -> Moments:
    """The moments of all stacked rows in these blocks."""
    used = blocks[:, ROWS] > 0
    blocks = blocks if used.all() else blocks[used]
    counts, side = blocks[:, ROWS], shape.stacked + 1
    total = int(counts.sum())
    if total < 2:
        raise np.linalg.LinAlgError("too few rows")
    products = blocks[:, shape.products]
    origins = np.concatenate([blocks[:, shape.origin]] * (shape.lags + 1), axis=1)
    offsets = products[:, 1:side] / counts[:, None]  # Of each block's mean from its origin.
    means = origins - origins[0] + offsets
    mean = counts @ means / total
    means -= mean
    scatter = products.sum(axis=0).take(_unpacking(side))
    scatter += (means.T * counts) @ means - (offsets.T * counts) @ offsets
    scatter /= total - 1
    return Moments(total, origins[0] + mean, scatter)


@lru_cache(maxsize=8)
def _unpacking(side: int) -> Integers:
    """Indices into the upper triangle of a symmetric matrix, but for its first row and column."""
    rows, columns = np.triu_indices(side)
    unpack = np.empty((side, side), np.int64)
    unpack[rows, columns] = unpack[columns, rows] = np.arange(len(rows))
    return unpack[1:, 1:].copy()
