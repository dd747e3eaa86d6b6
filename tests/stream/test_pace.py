"""How long a poll may wait, and how much it may bring."""

from types import SimpleNamespace as Stub

from worker.stream.pace import Pace


def partition(features=16, waiting=0):
    builder = Stub(features=("name",) * features)
    return Stub(pipeline=Stub(builder=builder), outbox=Stub(messages=[b"alert"] * waiting))


def test_polls_grow_long_only_once_the_input_has_stopped_and_no_alert_waits():
    pace = Pace()
    pace.polled(1)
    assert pace.next_poll([partition()])[0] == 0.02
    pace.polled(0)
    assert pace.next_poll([partition(), partition(waiting=1)])[0] == 0.02
    assert pace.next_poll([partition(), partition()])[0] == 0.5
    assert pace.next_poll([])[0] == 0.25


def test_the_widest_model_limits_the_refits_that_one_poll_can_bring():
    assert Pace().next_poll([partition()])[1] == 12_288
    assert Pace().next_poll([partition(), partition(features=1000)])[1] == 15
