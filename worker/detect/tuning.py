"""The constants of the method. Counts are in rows; deviations are standard deviations."""

# The model
LAGS = 2  # A row is predicted from this many before it...
MAX_LAGGED_FEATURES = 64  # ...unless the model is wider than this.
OWN_PAST = 0.0005  # Ridge that draws each feature towards being predicted by its own last value...
OWN_PAST_SHARE_OF_NOISE = 0.02  # ...or this share of the median variance, for clean signals.
VARIANCE_FLOOR = 0.01  # Added to each component's variance before dividing by it...
FLOOR_SHARE_OF_NOISE = 0.06  # ...or this share of the median variance.
SHEDDING = 0.25  # A component is dropped once the rest leave this share of the allowed residual.
CONSTANT_MOVE = 12.0  # Deviations that any move of a constant feature counts as.

# Evidence
SURPRISE_CLIP = 25.0  # Deviations; one wild feature must not outshout all others.
USUAL_RANGE = 2.5  # Deviations. For a prediction past this, the surprise's variance grows...
EXTRAPOLATION = 0.05  # ...by this share for each further squared deviation.
SEPARATELY = 0.3  # The share of the score that weighs each feature's surprise by itself.
SMOOTHING = 0.2
EVIDENCE_PERCENTILE = 98.75  # Of the level, for its limit...
YOUNG_PERCENTILE = 88.0  # ...or as low as this in a young window.
YOUTH_ROWS = 200  # Youth is 1 at this many rows, and fades with their square.
FAR_OUT = 4.0  # Root mean square deviation of a row that is unusual, however well predicted.
FAR_OUT_CLIP = 20.0
FAR_OUT_TRUSTED_AT = 1000  # A younger window has not seen the usual range, so the bar is higher.
SPIKE = 1.5  # A spike begins with a row that alerts and scores this many times the limit.
SPIKE_SMOOTHING = 0.02
SPIKE_RATE = 0.1  # More spikes a row than this are unusual.

# Incidents
OPEN_AT = 1.7  # Accumulated logarithm of the evidence, at sensitivity 1...
ALLOWANCE = 0.05  # ...less this much a row...
SPREAD_ALLOWANCE = 0.1  # ...and this share of the way from the usual level to its limit...
YOUNG_ALLOWANCE = 1.5  # ...and this much times the window's youth.
UNREST_SMOOTHING = 0.015
UNREST_ALLOWANCE = 0.67  # The share of a recent rise in the level that counts as normal.
CALM_TO_CLOSE = 8
BLIP = 48  # The run-up to an incident no longer than this is learned.
FAINT = 4.0  # A longer one whose evidence stayed below this may be hovering at the limit.
RELAPSE_WITHIN = 500  # An incident this soon after such a one needs a longer calm to close...
RELAPSE_FACTOR = 4  # ...by this factor each time...
MAX_CALM_TO_CLOSE = 160  # ...up to this.
SPIKY_HOLD = 1 / 3  # Recurring spikes are no new normal, so their rows count less to the hold.

# Learning
BLOCKS = 5  # The window advances by dropping the oldest of this many.
QUARANTINE = 16  # The newest rows wait, in case they turn out to begin a fault.
CHUNK = 334  # At most this many rows wait to be added to the window in one go.
YOUNG_ROWS = 800  # Up to here, raw rows are kept and each refit starts from them.
YOUNG_GROWTH = 2.0  # A young window is refitted when it has grown by this factor.
FOLDS = 4
RECENT_SCORES = 0.4  # While the window grows, the threshold comes from this newest share of it.
STRAINING = 1.2  # A row is unusual if it alerts, or its evidence is above this.
STRAIN = 5  # Unusual rows, beyond their usual rate, that bring a refit forward...
STRAIN_DECAY = 0.05
EARLY_REFIT_GROWTH = 0.04  # ...once the window can grow by this share...
EARLY_REFIT_UNTIL = 1200  # ...while it has fewer rows than this.
STEP_FIT = 0.8  # Held rows are a plain step if, moved back, this share of them is ordinary.
ADOPTED_ROWS = 1000  # At most this many of a held incident's last rows are adopted.
WILD_SURPRISE = 50.0  # A row with a feature this many deviations off is not learned...
WILD_SCORE = 100.0  # ...nor one that scores this many times the limit.
WILD_RANGES = 1000.0  # Before there is a model: this many 10%-to-90% ranges outside that range.

# Missing values
MIN_PRESENT_SHARE = 0.25  # Of a model's features, for a row to be scored...
MAX_MISSING = 256  # ...and no more than this missing, as the cost grows with the cube.
FILLING_PASSES = 3
MIN_VALUES = 20  # A feature needs this many values to be modelled.
MISFITS_TO_RELEARN = 50  # Rows with new features, or too few old ones, that restart the window.
MISFIT_DECAY = 0.1
LONG_ABSENCE = 30  # After this, the stand-in for a missing value is too stale to predict from.
DEAD_AFTER = 100
