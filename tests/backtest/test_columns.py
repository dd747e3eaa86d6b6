"""What each column is used for when the settings do not say, and what the summary tells of it."""

import pytest

from tests.backtest.support import as_csv, as_json_lines, column, interleaved, readings

FORMS = pytest.mark.parametrize("write", [as_csv, as_json_lines])


@FORMS
def test_the_summary_says_why_a_column_is_no_feature(backtest, write):
    extra = {"site": "north", "built": "2020-05-01", "spare": 1.5, "anomaly": 0}
    rows = [{"index": at} | row | extra for at, row in enumerate(readings(30))]
    summary = backtest(write(rows), "--labels", "anomaly", "--set", "input.exclude=[spare]").summary
    assert "Features 4: current, flow, pressure, temp" in summary
    for reason in (
        "index: counts the rows",
        "time: the time",
        "site: holds text",
        "built: holds dates",
        "spare: left out by input.features or input.exclude",
        "anomaly: the labels",
    ):
        assert reason in summary


@pytest.mark.parametrize("name", ["response_time", "t", "time_to_first_byte", "id", "sensor"])
def test_a_measurement_is_a_feature_whatever_its_name(backtest, name):
    rows = [{name: row["temp"], "flow": row["flow"]} for row in readings(50)]
    assert "Features 2:" in backtest(rows).summary


@FORMS
@pytest.mark.parametrize(("name", "ids"), [("host", "ab"), ("device_id", (7, 8)), ("line", "ab")])
def test_hosts_are_not_blended(backtest, write, name, ids):
    first, second = (readings(300, seed=at, **{name: id_}) for at, id_ in enumerate(ids))
    both = backtest(write(interleaved(first, second)))
    assert f"Each {name} has a model of its own" in both.summary
    assert column(both.scores, "entity")[:2] == list(map(str, ids))
    alone = backtest(write(second), "--set", f"input.entity={name}")
    assert column(both.scores, "error")[1::2] == column(alone.scores, "error")


def test_hosts_are_blended_on_request(backtest):
    rows = interleaved(readings(9, host="a"), readings(9, host="b"))
    assert "Entities 1" in backtest(rows, "--set", "input.entity=null").summary


def test_other_text_that_might_name_entities_is_pointed_out(backtest):
    rows = [row | {"shift": "ab"[at // 20]} for at, row in enumerate(readings(40))]
    summary = backtest(rows).summary
    assert "Entities 1" in summary
    assert "--set input.entity=shift" in summary


@FORMS
def test_one_metric_a_row_is_pointed_to_the_pivot(backtest, write):
    rows = [
        {"time": row["time"], "host": host, "metric": name, "value": row[name]}
        for row in readings(20)
        for host in "ab"
        for name in ("flow", "temp")
    ]
    assert "differ in metric, and share one model" in backtest(write(rows)).summary


def test_ids_keep_their_leading_zeros(backtest):
    rows = interleaved(readings(5, pump="007"), readings(5, pump="7"))
    scores = backtest(rows, "--set", "input.entity=pump").scores
    assert column(scores, "entity")[:2] == ["007", "7"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("nothing", ["", "n/a"])
def test_numbers_that_start_late_are_a_feature(backtest, nothing):
    rows = readings(200)
    for row in rows[:150]:
        row["temp"] = nothing
    summary = backtest(rows).summary
    assert "4: current, flow, pressure, temp" in summary
    assert "Missing values temp 150" in summary


@pytest.mark.usefixtures("small_blocks")
def test_numbers_after_much_text_are_reported(backtest):
    rows = readings(200)
    for row in rows[:100]:
        row["temp"] = "offline"
    assert "temp: holds text at first and numbers later" in backtest(rows).summary


@pytest.mark.usefixtures("small_blocks")
def test_a_json_field_that_starts_late_is_reported(backtest):
    rows = readings(200)
    rows[150]["rpm"] = 1480
    assert "'rpm' holds numbers but is not used" in backtest(as_json_lines(rows)).summary


@pytest.mark.usefixtures("small_blocks")
def test_whole_numbers_may_turn_into_fractions(backtest):
    rows = [{"a": at % 7, "b": at % 5} for at in range(2000)] + [{"a": "90,5", "b": 1}]
    alert = backtest(as_csv(rows, ";")).events[-1]
    assert {feature["name"]: feature["value"] for feature in alert["features"]}["a"] == 90.5


@pytest.mark.parametrize("at", [0, 1, 150])
@pytest.mark.usefixtures("small_blocks")
def test_a_stray_word_costs_only_its_row(backtest, at):
    rows = readings(200)
    rows[at]["temp"] = "about 50"
    summary = backtest(rows).summary
    assert "4: current, flow, pressure, temp" in summary
    assert "199 warming up, 1 rejected" in summary
    assert f"row {at}: 'temp' is 'about 50', not a number" in summary


def test_an_unreadable_time_is_reported_and_its_row_is_scored(backtest):
    rows = readings(50)
    rows[20]["time"] = "noon"
    run = backtest(rows, "--fit-on", "all")
    assert "'noon'" in run.summary
    assert column(run.scores, "time")[19:21] == ["2026-01-13T00:00:19.000Z", ""]
    assert run.scores[20]["error"]


@FORMS
@pytest.mark.parametrize(
    "option",
    [("--set", "input.features=[tmp, flow]"), ("--set", "input.entity=tmp"), ("--labels", "tmp")],
)
def test_a_misspelt_column_is_a_mistake(backtest, write, option):
    message = backtest.refusal(write(readings(30)), *option)
    assert "tmp" in message
    assert "temp" in message
