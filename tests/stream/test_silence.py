from tests.state.pipelines import feed, new_pipeline
from tests.stream.fleet import fleet
from worker.stream.silence import Silence


def test_neither_lag_nor_an_outage_counts_as_silence():
    records = fleet(hosts=1, rows=700, faults=[(650, 700)])
    pipeline, silence = new_pipeline(), Silence(limit_seconds=600)
    feed(pipeline, records, 0, 690)
    assert silence.silent(pipeline, now=0, caught_up_to=0) == []
    assert silence.silent(pipeline, now=5000, caught_up_to=None) == []
    feed(pipeline, records, 690, 700)
    assert silence.silent(pipeline, now=5001, caught_up_to=5001) == []
    assert silence.silent(pipeline, now=5600, caught_up_to=5600) == []
    assert silence.silent(pipeline, now=5601, caught_up_to=5601) == ["host-0"]
    silence.reset()
    assert silence.silent(pipeline, now=9000, caught_up_to=9000) == []
