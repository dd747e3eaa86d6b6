import pytest

from worker.state.format import Progress
from worker.stream.clients.interface import Committed
from worker.stream.start import OUR_METADATA, Start, plan_start

SAVED = Progress(epoch=(1, 0), saved=30, published=40, written_bytes=0, manifest=b"")


def ours(offset):
    return Committed(offset, OUR_METADATA)


@pytest.mark.parametrize(
    ("mode", "progress", "kept", "committed", "expected"),
    [
        ("earliest", None, False, None, Start(10, 10)),
        ("latest", None, False, None, Start(90, 90)),
        ("warm", None, False, None, Start(10, 90)),
        ("warm", None, False, ours(50), Start(10, 50)),
        ("latest", None, False, Committed(50, ""), Start(50, 50)),
        ("latest", SAVED, True, None, Start(30, 40)),
        ("earliest", SAVED, True, ours(45), Start(30, 45)),
        ("earliest", SAVED, True, ours(35), Start(30, 40)),
        ("earliest", SAVED, True, Committed(35, ""), Start(30, 40, moved_to=35)),
        ("earliest", SAVED, True, Committed(0, ""), Start(30, 40, moved_to=10)),
        ("earliest", SAVED, False, ours(45), Start(45, 45)),
        ("warm", SAVED, False, ours(45), Start(10, 45)),
    ],
)
def test_where_to_start(mode, progress, kept, committed, expected):
    assert plan_start(mode, progress, kept, committed, first=10, end=90) == expected
