import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score

from tests.backtest.support import as_csv, as_json_lines, column, readings
from worker.backtest.measures import Counts, average_precision, count


@pytest.mark.parametrize("digits", [0, 1, 9])
def test_average_precision_agrees_with_scikit_learn_also_on_ties(digits):
    random = np.random.default_rng(digits)
    labels = random.random(2000) < 0.1
    scores = (random.normal(size=2000) + labels).round(digits)
    expected = average_precision_score(labels, scores)
    assert average_precision(labels, scores) == pytest.approx(expected)


def counted(labels, incidents, entities=None):
    return count(
        np.array([mark == "x" for mark in labels]),
        np.array([-1 if mark == "." else int(mark) for mark in incidents]),
        np.array(list(map(int, entities or "0" * len(labels)))),
    )


@pytest.mark.parametrize(
    ("incidents", "found", "false"),
    [
        ("000.........", 1, 0),
        ("00..........", 0, 1),
        ("........00..", 1, 0),  # On the fifth row after the run.
        (".........00.", 0, 1),
        ("0.11.2....3.", 1, 2),
    ],
)
def test_an_incident_counts_during_an_event_or_five_rows_after(incidents, found, false):
    counts = counted("..xx........", incidents)
    assert (counts.events, counts.events_found, counts.false_incidents) == (1, found, false)


def test_an_event_ends_with_its_entity():
    assert counted("x.xxx..", "....00.", "0000111") == Counts(3, 1, 0, 4, 1, 3, 1)


def test_the_summary_has_the_measures_of_the_scores_file(backtest):
    labels = [int(800 <= row < 900 or 500 <= row < 520) for row in range(1200)]
    rows = readings(1200, fault=slice(800, 900))
    run = backtest(
        [row | {"bad": x} for row, x in zip(rows, labels, strict=True)], "--labels", "bad"
    )
    precision = average_precision_score(labels, list(map(float, column(run.scores, "evidence"))))
    f1 = f1_score(labels, list(map(bool, column(run.scores, "incident"))))
    assert f"Average precision {precision:.4f} Events found 1 of 2 F1 {f1:.3f}" in run.summary
    assert run.scores == backtest(rows).scores


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
@pytest.mark.parametrize("label", [2, -1, "yes", None])
def test_labels_must_be_0_or_1(backtest, write, label):
    assert "--labels bad" in backtest.refusal(write(readings(9, bad=label)), "--labels", "bad")
