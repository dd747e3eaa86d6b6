"""The scores file, the events file and the options."""

import gzip
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.backtest.support import NAMES, as_csv, as_json_lines, column, interleaved, readings
from tests.kafka_tools import wait_for
from worker import cli
from worker.detect import CorrelationPCA

COMMAND = [sys.executable, "-m", "worker", "backtest"]
FAULTY = readings(1200, fault=slice(800, 900))


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def test_scores_and_events_tell_one_story(backtest):
    run = backtest(FAULTY)
    assert ",".join(run.scores[0]) == "row,entity,time,error,threshold,alert,evidence,incident"
    assert column(run.scores, "row") == [str(row) for row in range(1200)]
    assert {(line["error"], line["threshold"]) for line in run.scores[:200]} == {("", "")}
    above = [line for line in run.scores[300:] if float(line["error"]) > float(line["threshold"])]
    assert above == [line for line in run.scores[300:] if line["alert"] == "1"]
    assert [
        (alert["source"]["offset"], alert["entity"], alert["time"], alert["error"])
        for alert in of_type(run.events, "alert")
    ] == [
        (int(line["row"]), line["entity"], line["time"], float(line["error"]))
        for line in run.scores
        if line["alert"] == "1"
    ]
    firing, resolved = of_type(run.events, "incident")
    first, closing = firing["source"]["offset"], resolved["source"]["offset"]
    assert 800 <= first < 810
    assert column(run.scores, "incident") == [
        firing["id"] if first <= row < closing else "" for row in range(1200)
    ]
    assert f"rows {first} to {closing}, recovered" in run.summary
    assert resolved["features"][0]["name"] == "temp"


def test_each_entity_has_its_own_incident_in_the_scores(backtest):
    healthy = readings(1200, seed=1, host="a")
    scores = backtest(interleaved(healthy, [row | {"host": "b"} for row in FAULTY])).scores
    assert {line["entity"] for line in scores if line["incident"]} == {"b"}


def test_block_size_changes_nothing(backtest, request):
    whole = backtest(FAULTY)
    request.getfixturevalue("small_blocks")
    assert backtest(FAULTY) == whole


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
def test_a_line_depends_on_no_later_row(backtest, write):
    scores = backtest(write(FAULTY)).scores
    for length in (10, 333, 850):
        assert backtest(write(FAULTY[:length])).scores == scores[:length]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("write", "header"), [(as_csv, 1), (as_json_lines, 0)])
def test_input_that_gives_no_row_keeps_its_line(backtest, write, header):
    rows = [row | {"kind": "pump"} for row in FAULTY]
    options = "--set", "input.where.kind=pump"
    clean = backtest(write(rows), *options).scores
    lines = write(rows).splitlines(keepends=True)
    other, word = (
        write([rows[0] | odd]).splitlines()[-1] for odd in ({"kind": "x"}, {"temp": "x"})
    )
    lines[header + 850 : header + 850] = [f"{line}\n" for line in ("1,2", *[other] * 99, word)]
    run = backtest("".join([*lines, "cut,short"]), *options)
    assert column(run.scores, "row") == [str(row) for row in range(1302)]
    assert column(run.scores, "error") == [
        *column(clean[:850], "error"),
        *[""] * 101,
        *column(clean[850:], "error"),
        "",
    ]
    assert {(line["alert"], line["incident"]) for line in run.scores[850:951]} == {
        ("0", clean[849]["incident"])
    }
    assert "99 skipped (filtered), 3 rejected" in run.summary
    assert "row 850: " in run.summary


@pytest.mark.parametrize("write", [as_csv, as_json_lines])
def test_a_pivot_has_one_line_for_each_joined_row(backtest, write):
    long = [{"time": row["time"], "name": n, "value": row[n]} for row in FAULTY for n in NAMES]
    pivot = "input.pivot={name: name, value: value, interval_seconds: 1}"
    joined, wide = backtest(write(long), "--set", pivot), backtest(FAULTY)
    assert (joined.scores, joined.events) == (wide.scores, wide.events)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("option", "count"), [("all", 1200), ("150", 150)])
def test_fit_on_uses_exactly_those_rows(backtest, option, count):
    values = np.array([[row[name] for name in NAMES] for row in FAULTY])
    errors = CorrelationPCA.fit(values[:count]).error(values)
    scores = backtest(FAULTY, "--fit-on", option).scores
    assert list(map(float, column(scores, "error"))) == pytest.approx(errors)
    [threshold] = set(column(scores, "threshold"))
    assert float(threshold) == pytest.approx(np.percentile(errors[:count], 99))


@pytest.mark.parametrize(("option", "cause"), [("1201", "1200 rows"), ("x", "'x'"), ("0", "'0'")])
def test_fit_on_must_name_rows_that_exist(backtest, option, cause):
    assert cause in backtest.refusal(FAULTY, "--fit-on", option)


def test_each_file_is_a_stream_of_its_own(backtest):
    alone = backtest(FAULTY)
    both = backtest.attempt(backtest.file(FAULTY, "a.csv"), backtest.file(FAULTY, "b.csv"))
    for name in ("row", "error"):
        assert column(both.scores, name) == 2 * column(alone.scores, name)
    identities = {(event["type"], event["id"], event.get("status")) for event in both.events}
    assert len(identities) == 2 * len(alone.events)
    assert "All 2 streams" in both.summary


def test_names_are_no_formulas_in_the_scores_and_no_commands_on_a_terminal(backtest):
    hosts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1", 'b,"c"\n', "a-b"]
    rows = [row | {"host": host, "\x1b[2J": 1} for host in hosts for row in readings(1)]
    run = backtest(as_json_lines(rows))
    expected = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "a;'=1", 'b,"c"\n', "a-b"]
    assert column(run.scores, "entity") == expected
    assert "\\x1b[2J" in run.summary


@pytest.mark.parametrize("option", ["--scores", "--events", "--report"])
def test_an_output_never_overwrites_an_input(backtest, tmp_path, option):
    path, config = backtest.file(FAULTY), backtest.file("model: {}", "config.yaml")
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    for output in (path, config, tmp_path / "soft", tmp_path / "hard"):
        run = backtest.attempt(path, "--config", config, option, output)
        assert run.status == 2
        assert "would overwrite an input" in run.errors
    assert (path.read_text(), config.read_text()) == (as_csv(FAULTY), "model: {}")


def test_outputs_must_differ_and_be_writable(backtest, tmp_path):
    assert "output of --scores" in backtest.refusal(FAULTY, "--report", tmp_path / "scores.csv")
    assert "cannot write" in backtest.refusal(FAULTY, "--report", tmp_path / "no" / "page.html")
    assert "cannot write" in backtest.refusal(FAULTY, "--report", tmp_path)


@pytest.mark.usefixtures("small_blocks")
def test_a_failed_run_leaves_earlier_output_and_none_of_its_own(backtest, tmp_path):
    backtest.file("earlier", "scores.csv")
    assert "cut short" in backtest.refusal(gzip.compress(as_csv(FAULTY).encode())[:-99])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["input.csv", "scores.csv"]
    assert (tmp_path / "scores.csv").read_text() == "earlier"


def test_a_missing_file_is_named(backtest):
    run = backtest.attempt("absent.csv")
    assert run.status == 2
    assert "absent.csv: cannot be read: No such file" in run.errors


def test_pipes_in_and_out(backtest):
    piped = subprocess.run(
        [*COMMAND, "-", "--events", "-"],
        input=gzip.compress(as_csv(FAULTY).encode()),
        capture_output=True,
        check=True,
    )
    assert list(map(json.loads, piped.stdout.splitlines())) == backtest(FAULTY).events
    assert piped.stderr.startswith(b"standard input\n")


def test_a_terminal_shows_progress(backtest):
    screen, terminal = pty.openpty()
    command = [*COMMAND, backtest.file(FAULTY)]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "300"}
    with subprocess.Popen(command, stderr=terminal, stdout=subprocess.DEVNULL, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux ends a terminal's output.
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert b"1,200 rows" in shown
    assert b"100%" in shown


def test_the_examples_in_the_manual_run(backtest, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "backtest.md").read_text("utf-8")
    examples = re.findall(r"^anomaly-worker (.*)", manual, re.MULTILINE)
    backtest.file([row | {"anomaly": 0} for row in FAULTY], "pumps.csv")
    monkeypatch.chdir(tmp_path)
    assert [cli.main(example.split()) for example in examples] == [0, 0, 0, 0]
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".csv", ".html", ".jsonl"]


def test_sigterm_leaves_no_files_behind_even_while_a_pipe_is_silent(tmp_path):
    command = [*COMMAND, "-", "--scores", "scores.csv", "--report", "report.html"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path, env=environment) as run:
        # More than a pipe holds, so the command has begun to read.
        run.stdin.write(as_csv(readings(5000)).encode())
        run.stdin.flush()
        wait_for(lambda: len(list(tmp_path.iterdir())) == 3, "temporary files")
        run.terminate()
        assert run.wait(30) == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


def test_a_reader_that_leaves_early_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run(
        [*COMMAND, "-"], input=as_csv(FAULTY).encode(), stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")
