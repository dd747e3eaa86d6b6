"""Settings of the detector."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, field_validator

from worker.section import Section

Measure = Literal["standardized", "euclidean", "squared", "weighted"]


def check_components(components: int | float) -> int | float:
    """A whole number is a count, even when written as 2.0; a fraction is a share of variance."""
    if components >= 1 and components == int(components):
        return int(components)
    if 0 < components < 1:
        return components
    raise ValueError("must be a whole number from 1, or a share of variance between 0 and 1")


class ModelSettings(Section):
    error: Measure = "standardized"
    components: int | float = 0.9
    rescale: bool = False
    percentile: float = Field(default=99, gt=0, lt=100)
    window: int = Field(default=10_000, ge=10)
    refit_every: int = Field(default=1000, gt=0)
    warm_up: int = Field(default=200, ge=10)
    # Feature name or glob pattern -> the smallest move that matters, in the feature's units.
    min_deviation: dict[str, NonNegativeFloat] = Field(default_factory=dict)

    _check_components = field_validator("components")(check_components)


class IncidentSettings(Section):
    # Twice the sensitivity opens an incident on half the accumulated evidence.
    sensitivity: float = Field(default=1.0, gt=0)
    # Rows for which an incident is kept out of the window, before it is adopted as normal.
    hold: int | Literal["never"] = 1000
    no_data_seconds: float = Field(default=600, gt=0)

    @field_validator("hold")
    @classmethod
    def _check_hold(cls, hold: int | str) -> int | str:
        if isinstance(hold, int) and hold < 1:
            raise ValueError('must be a number of rows from 1, or "never"')
        return hold


class EntitySettings(Section):
    max_per_partition: int = Field(default=20_000, gt=0)
    idle_seconds: float = Field(default=7 * 86_400, gt=0)
