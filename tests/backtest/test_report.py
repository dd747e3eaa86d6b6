import re
from html.parser import HTMLParser

import numpy as np
import pytest

from tests.backtest.support import as_json_lines, column, interleaved, readings
from worker.backtest.report.traces import Trace


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source = path.read_text("utf-8")
        self.tags, self.attributes, self._texts = set(), [], []
        self.feed(self.source)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self._texts.append(data)


@pytest.fixture
def report(backtest, tmp_path):
    def make(content, *arguments):
        run = backtest(content, "--report", tmp_path / "report.html", *arguments)
        page = Page(tmp_path / "report.html")
        shapes = [value for name, value in page.attributes if name in ("d", "x", "y", "width")]
        assert not re.search("nan|inf", "".join(shapes))
        return run, page

    return make


def firing(run):
    return [event for event in run.events if event.get("status") == "firing"]


def test_the_page_says_whether_and_why(backtest, report):
    rows = readings(1441, fault=slice(800, 900), seconds=120)
    rows = [row | {"bad": int(800 <= at < 900)} for at, row in enumerate(rows)]
    run, page = report(rows, "--labels", "bad")
    assert "You would have been paged once Incidents a day 0.5 Period 2 days" in page.text
    assert re.search(r"temp \d+% of the blame", page.text)
    for part in ("Worst rows", "Original against reconstructed", "Variance per component"):
        assert part in page.text
    assert {("class", "incident"), ("class", "labelled")} <= set(page.attributes)
    worst = max(run.scores[300:], key=lambda line: float(line["error"]) / float(line["threshold"]))
    assert f"Reconstructed {worst['row']} {worst['time']}" in page.text
    assert run == backtest(rows, "--labels", "bad")


@pytest.mark.parametrize("options", [(), ("--fit-on", "400")])
def test_each_sensitivity_shows_what_a_run_with_it_gives(backtest, report, options):
    rows = readings(4000)
    for number, start in enumerate(range(500, 4000, 200)):
        for row in rows[start : start + 2 + number % 6 * 3]:
            row["temp"] += 0.3 + 0.08 * number
    _, page = report(rows, *options)
    table = page.text.partition("Sensitivity Incidents Incidents a day")[2].partition("Inside")[0]
    cells = table.replace("this run", "").split()
    shown = dict(zip(cells[::3], map(int, cells[1::3]), strict=True))
    assert len(set(shown.values())) > 2
    for sensitivity, count in shown.items():
        run = backtest(rows, *options, "--set", f"incidents.sensitivity={sensitivity}")
        assert len(firing(run)) == count


def test_names_stay_text_and_nothing_is_fetched(report):
    names = '<script>alert(1)</script>"', "</svg><img src=x onerror=alert(1)>{{7*7}}"
    rows = [
        {key.replace("temp", names[1]): value for key, value in row.items()} | {"host": names[0]}
        for row in readings(900, fault=slice(700, 800))
    ]
    _, page = report(as_json_lines(rows))
    assert all(name in page.text for name in names)
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert not {"src", "href", "onerror"} & {name for name, _ in page.attributes}
    assert "url(" not in page.source


def test_a_thousand_entities_make_a_small_page_that_leads_with_the_worst(report):
    fleet = [readings(45, seed=number, host=f"host-{number}") for number in range(1000)]
    for row in fleet[617][35:]:
        row["temp"] += 1000
    run, page = report(interleaved(*fleet), "--fit-on", "30000")
    assert len(set(column(run.scores, "entity"))) == 1000
    assert re.search(r"Highest of 1,000 entities.*? (host-\d+)", page.text)[1] == "host-617"
    assert len(page.source.encode()) < 5_000_000


@pytest.mark.parametrize(
    "rows",
    [
        readings(1),
        [{"a": 21.37, "b": 0, "c": ""}] * 300,
        [{"a": row["temp"]} for row in readings(300)],
        [*readings(300), readings(1)[0] | {"temp": 1.7e308, "flow": -1.7e308}],
        [{"a": row["temp"] * 1e-300, "b": row["flow"] + 1e15} for row in readings(300)],
    ],
    ids=["one row", "constants", "one feature", "huge", "tiny and offset"],
)
def test_odd_data_still_gives_a_page(report, rows):
    assert "Evidence over time" in report(rows)[1].text


def test_a_trace_of_a_million_rows_keeps_one_spike():
    scores = ("evidence", "error", "threshold", "in_incident", "labelled")
    layout = [("row", "i8"), ("time", "i8"), ("blamed", "i8")] + [(name, "f8") for name in scores]
    rows = np.ones(10**6, layout)
    rows["row"], rows["blamed"] = np.arange(10**6), -1
    rows["evidence"][[123_457, 999_999]] = 900, 0.5
    trace = Trace(None, 0, 10**6 - 1, 500)
    for chunk in np.array_split(rows, 7):
        trace.add(chunk)
    low, high = trace.envelope("evidence")
    assert (len(high), high.argmax(), high.max(), low[-1]) == (500, 61, 900, 0.5)
