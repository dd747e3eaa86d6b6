"""Settings of the detector."""

from typing import Literal

from pydantic import Field

from worker.section import Section


class ModelSettings(Section):
    error: Literal["standardized", "euclidean", "squared", "weighted"] = "standardized"
    components: int | float = 0.9
    rescale: bool = False
    percentile: float = Field(default=99, gt=0, lt=100)
    window: int = Field(default=10_000, gt=0)
    refit_every: int = Field(default=500, gt=0)
    warm_up: int = Field(default=200, gt=0)
    min_deviation: dict[str, float] = {}


class IncidentSettings(Section):
    sensitivity: float = Field(default=1.0, gt=0)
    hold: int | Literal["never"] = 1000
    no_data_seconds: float = Field(default=600, gt=0)


class EntitySettings(Section):
    max_per_partition: int = Field(default=20_000, gt=0)
    idle_seconds: float = Field(default=7 * 86_400, gt=0)
