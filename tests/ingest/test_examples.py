from pathlib import Path

import pytest

from tests.ingest.producers import PRODUCERS, clean_rows, rows_of
from worker.config import load_settings


@pytest.mark.parametrize("producer", PRODUCERS)
def test_each_example_gives_the_clean_rows(producer):
    settings = load_settings(Path(__file__).parents[2] / "config" / f"{producer}.yaml")
    assert rows_of(settings, producer) == clean_rows(producer)
