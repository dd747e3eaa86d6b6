"""No poll may wait for more input while a record or an alert is ready to go."""

from types import SimpleNamespace as Stub

from worker.stream.pace import Pace


def partition(waiting=0):
    builder = Stub(features=("a", "b"))
    return Stub(pipeline=Stub(builder=builder), outbox=Stub(messages=[b"alert"] * waiting))


def test_a_quiet_worker_waits_long_but_for_one_record_only():
    pace = Pace()
    pace.polled(0)
    assert pace.next_poll([partition()]) == (0.25, 1)
    pace.polled(1)
    assert pace.next_poll([partition()]) == (0.02, 12_288)


def test_waiting_alerts_keep_polls_short_after_the_input_has_stopped():
    pace = Pace()
    pace.polled(0)
    assert pace.next_poll([partition(), partition(waiting=1)]) == (0.02, 12_288)
