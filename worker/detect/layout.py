"""The memory that Python and the compiled loop share.

Each entity has one CELL in a table, and arrays of its own whose addresses the cell holds:

model      (rows, width)         fixed between refits; see MEAN and onwards
track      (rows, width)         changes with each row; see BLAME and onwards
columns    (width,)              which features the model covers
last_seen  (features,)           the entity's row count when each feature last had a value
pending    (capacity, features + SCORES)   rows not yet in the window; all NaN marks a gap
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Record: TypeAlias = Any  # One element of a structured array, which mypy cannot describe.
Table: TypeAlias = NDArray[Any]
Integers: TypeAlias = NDArray[np.int64]

# fmt: off
SAVED_FIELDS = [
    ("rows", "<i8"),           # Seen so far.
    ("unscorable", "<i8"),     # How many of them.
    ("first_row", "<i8"),      # The partition's row count at its first row...
    ("last_row", "<i8"),       # ...and at its latest...
    ("last_time", "<f8"),      # ...and the partition's clock then.
    ("trained", "<i8"),        # Has had a model.
    ("width", "<i8"),          # Features in the model; 0 without one.
    ("lags", "<i8"),
    ("components", "<i8"),
    ("variance_kept", "<f8"),
    ("threshold", "<f8"),      # For a row's error.
    ("error_unit", "<f8"),     # Errors are remembered as multiples of this.
    ("limit", "<f8"),          # For the level.
    ("usual", "<f8"),          # The level's geometric mean over the window.
    ("far_out", "<f8"),        # For a row's mean squared deviation.
    ("allowance", "<f8"),      # For the logarithm of its evidence.
    ("level", "<f8"),          # The smoothed square root of the rows' scores.
    ("unrest", "<f8"),         # How far above usual that has lately been, as a logarithm.
    ("spike_rate", "<f8"),
    ("spiking", "<i8"),        # Rows since the present spike began; 0 outside one.
    ("primed", "<i8"),         # Rows of usable history, up to `lags`.
    ("evidence", "<f8"),
    ("error_ratio", "<f8"),
    ("suspicion", "<f8"),      # Evidence accumulated towards opening an incident...
    ("run_up", "<i8"),         # ...and over how many rows.
    ("open", "<i8"),
    ("peak", "<f8"),
    ("held", "<f8"),           # How much of the hold has passed.
    ("calm", "<i8"),
    ("calm_to_close", "<i8"),
    ("faded_at", "<i8"),       # Its row count when the last incident closed, if that was faint.
    ("learning", "<i8"),       # FROZEN, YOUNG or MATURE.
    ("stored", "<i8"),         # Pending rows...
    ("held_from", "<i8"),      # ...of which those from here on belong to the open incident.
    ("due", "<i8"),            # Pending rows at which to learn.
    ("until_refit", "<i8"),
    ("early_from", "<i8"),     # Its row count from which strain may bring a refit forward.
    ("strain", "<f8"),
    ("misfits", "<f8"),
    ("dead", "<i8"),           # Features missing for long.
]
CELL = np.dtype([
    *SAVED_FIELDS,
    ("resident", "<i8"),       # The entity has a place under the cap.
    ("changed", "<i8"),        # Since the last dump.
    ("dumped", "<i8"),         # Ever.
    ("capacity", "<i8"),
    ("model", "<i8"), ("track", "<i8"), ("columns", "<i8"),
    ("last_seen", "<i8"), ("pending", "<i8"),
], align=True)
RULES = np.dtype([
    ("measure", "<i8"),
    ("open_at", "<f8"),
    ("hold", "<f8"),
    ("keep_from", "<f8"),      # Rows later in the hold than this are kept for adoption.
    ("spike_rate", "<f8"),
    ("strain_decay", "<f8"),
    ("replay", "<i8"),         # Only score and fill in stored rows, gaps included.
    ("first_row", "<i8"),      # The partition's row count at the start of the batch.
    ("time", "<f8"),
    ("alerts", "<i8"),         # So far in this batch.
], align=True)
# fmt: on

CACHE_LINE = 64  # Bytes.

FROZEN, YOUNG, MATURE = range(3)
STANDARDIZED, EUCLIDEAN, SQUARED, WEIGHTED = range(4)  # In the order of settings.Measure.

# Why the loop hands back to Python: before it takes a row, or after.
DONE, ADMIT, MAKE_ROOM, LEARN, REFIT, RELEARN, OPENED, RECOVERED, REBASELINED = range(9)

# Rows of a model: these vectors, then the matrices that `matrix_rows` places.
MEAN, DEVIATION, CAP, SLACK, GAIN, INTERCEPT, SURPRISE_DEVIATION, VARIANCES, VECTORS = range(9)

# Rows of a track: the case against each feature, then the latest rows, newest first.
BLAME, PEAK_BLAME, PEAK_VALUE, PEAK_EXPECTED, HISTORY = range(5)

# Scores that follow the values of a pending row.
ERROR_SCORE, LEVEL_SCORE, SCORES = range(3)

# Rows of the scratch space for the row in hand. All but VALUE are standardised.
VALUE, Z, REBUILT, PARTS, PREDICTED, SURPRISE, CLIPPED, WEIGHED, SPARE, WORK = range(10)

# Rows of the loop's outputs.
STATUS, IN_INCIDENT = range(2)
ERROR, THRESHOLD, EVIDENCE = range(3)
ALERT_EXPECTED, ALERT_SHARES = range(2)
RECONSTRUCTION, PREDICTION = range(2)


def matrix_rows(width: int, lags: int) -> tuple[int, int, int, int]:
    """First rows of the predictor, the surprises' precision, the PCA's and its components."""
    surprise_precision = VECTORS + lags * width
    return VECTORS, surprise_precision, surprise_precision + width, surprise_precision + 2 * width
