import pytest

from tests.backtest.support import Backtest
from worker.backtest.files import text


@pytest.fixture
def backtest(tmp_path):
    return Backtest(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few hundred rows span many blocks."""
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 3000)
