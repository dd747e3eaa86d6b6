"""A file as people really save it gives the result of a clean one, or a message that says why."""

import gzip
import io
import json
import re
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from tests.backtest.support import NAMES, as_csv, as_json_lines, column, readings
from worker.backtest.files.numbers import parse_numbers

ROWS = readings(120)
CLEAN = as_csv(ROWS)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = as_csv(ROWS, ";").replace(".", ",")
FIT = ("--fit-on", "all")


def with_times(spell):
    return as_csv([row | {"time": spell(datetime.fromisoformat(row["time"]))} for row in ROWS])


def spelled(pattern):
    return with_times(lambda time: time.strftime(pattern))


def as_parquet(rows):
    file = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(rows), file, row_group_size=50)
    return file.getvalue()


def as_line_protocol(rows):
    return "".join(
        f"pump,line=7 {','.join(f'{name}={row[name]!r}' for name in NAMES)} "
        f"{int(datetime.fromisoformat(row['time']).timestamp())}000000000\n"
        for row in rows
    )


SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no final line end": CLEAN.rstrip(),
    "tabs": as_csv(ROWS, "\t"),
    "bars": as_csv(ROWS, "|"),
    "semicolons": as_csv(ROWS, ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN).replace(",", ", "),
    "title": "Pump 7, north yard\n\n" + CLEAN,
    "wide title": "Pumps 1, 2a, 2b, north yard, all day\n\n" + CLEAN,
    "padded title": "Export;;;;\nDate;13.01.2026;;;\nRows;120;;;\n;;;;\n" + GERMAN,
    "excel's separator line": "sep=;\n" + GERMAN,
    "numbered columns": "0,1,2,3,4\n" + BODY,
    "group names": ",Motor,Water,Water,Water\n" + CLEAN,
    "units": f"{HEADER}\nUTC,A,l/s,bar,°C\n{BODY}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n,,\n", 40) + ",,,,\n",
    "totals": CLEAN + "Total,6000,6000,6000,6000\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after data only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "no header": BODY,
    "row index": as_csv([{"": number} | row for number, row in enumerate(ROWS)]),
    "row ids": as_csv([{"id": 9001 + number} | row for number, row in enumerate(ROWS)]),
    "remarks over lines": as_csv([row | {"remark": 'a "long"\n\none,\n'} for row in ROWS]),
    "inch marks": CLEAN.replace("\n", ',5" pipe\n'),
    "epoch seconds": with_times(datetime.timestamp),
    "epoch milliseconds": with_times(lambda time: int(time.timestamp() * 1000)),
    "offset": with_times(lambda time: time.astimezone(timezone(timedelta(hours=5.5))).isoformat()),
    "no zone": spelled("%Y-%m-%d %H:%M:%S"),
    "nine digits": spelled("%Y-%m-%dT%H:%M:%S.000000001Z"),
    "german dates": spelled("%d.%m.%Y %H:%M:%S,000"),
    "british dates": spelled("%d/%m/%Y %H:%M:%S"),
    "american dates": spelled("%m/%d/%y %I:%M:%S %p"),
    "month names": spelled("%d-%b-%Y %H:%M:%S"),
    "date and clock apart": spelled("%d.%m.%Y,%H:%M:%S")
    .replace("time", "Date,Time")
    .replace('"', ""),
    "day numbers": with_times(lambda t: 25569 + t.timestamp() / 86400).replace("time", "Date"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": as_json_lines(ROWS),
    "json lines from windows": "\ufeff" + as_json_lines(ROWS).replace("\n", "\r\n\r\n"),
    "json array of lines": "[\n// Pump 7\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]\n",
    "json array": json.dumps(ROWS),
    "gzipped json lines": gzip.compress(as_json_lines(ROWS).encode()),
    "line protocol": "# An export\n" + as_line_protocol(ROWS),
    "parquet": as_parquet([row | {"time": datetime.fromisoformat(row["time"])} for row in ROWS]),
    "nested parquet": as_parquet([{"data": row, "tags": ["a"]} for row in ROWS]),
    "parquet decimals": as_parquet([row | {"temp": Decimal(repr(row["temp"]))} for row in ROWS]),
}


@pytest.mark.parametrize("form", SAME)
@pytest.mark.usefixtures("small_blocks")
def test_another_form_gives_the_same_scores(backtest, form):
    clean = backtest(CLEAN, *FIT).scores
    assert column(clean, "time")[61] == "2026-01-13T00:01:01.000Z"
    assert backtest(SAME[form], *FIT).scores == clean


AMBIGUOUS_DATES = spelled("01/02/%Y %H:%M:%S")
AMBIGUOUS_NUMBERS = "a\tb\n" + "".join(f"1,{n}00\t{n * n}\n" for n in range(1, 10))
REFUSED = {
    "": "holds no data",
    HEADER + "\n": "holds no data rows",
    "a,b\nx,y\nz,w\n": "no numeric column",
    "a,a,b\n1,2,3\n": "2 columns named a",
    "temp\n1,5\n2,5\n3,5\n": "line 1 looks like a header of 1 columns, but line 2 has 2",
    CLEAN + '2026-01-14T00:00:00Z,1,2,3,"4\n' + BODY: "never closed",
    AMBIGUOUS_DATES: "--time-format '%d/%m/%Y %H:%M:%S' or --time-format '%m/%d/%Y %H:%M:%S'",
    AMBIGUOUS_NUMBERS: "may mark decimals or thousands",
    CLEAN.replace("temp", "°C").encode("cp1252"): "--encoding cp1252",
    CLEAN.encode("utf-16"): "--encoding utf-16",
    gzip.compress(CLEAN.encode())[:-20]: "cut short",
    as_parquet(ROWS)[:-20]: "damaged",
    b"PK\x03\x04rest": "save the table as CSV",
    json.dumps(ROWS, indent=1): "not JSON Lines",
    '{"a": 1,\n{"a": 2,\n': "every row was rejected",
}


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_a_file_that_cannot_be_read_is_named_with_the_cause(backtest, content):
    message = backtest.refusal(content)
    assert "input.csv" in message
    assert REFUSED[content] in message


def test_options_settle_what_a_file_leaves_open(backtest):
    dated = backtest(AMBIGUOUS_DATES, "--time-format", "%d/%m/%Y %H:%M:%S")
    assert dated.scores[1]["time"] == "2026-02-01T00:00:01.000Z"
    for encoding in ("cp1252", "utf-16"):
        run = backtest(CLEAN.replace("temp", "°C").encode(encoding), "--encoding", encoding)
        assert "4: current, flow, pressure, °C" in run.summary
    for mark, values in ((",", np.arange(11, 20) / 10), (".", np.arange(1100, 2000, 100))):
        events = backtest(AMBIGUOUS_NUMBERS, "--decimal", mark, *FIT).events
        assert {f["name"]: f["value"] for f in events[0]["features"]}["a"] in values


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1.234", ",", 1234),
        ("\u22121.5E3", ".", -1500),
        ("(1,234.5)", ".", -1234.5),
        ("2,5-", ",", -2.5),
        (" TRUE ", ".", 1),
        ("#DIV/0!", ".", None),
        ("n/a", ",", None),
    ],
)
def test_spellings_of_numbers(cell, mark, value):
    floats, words = parse_numbers(pa.array([cell, "7"]), mark)
    assert (floats.to_pylist(), words) == ([value, 7], None)


@pytest.mark.parametrize(
    ("cell", "mark"), [("1.5", ","), ("1,5", "."), ("12 V", "."), ("1true", ".")]
)
def test_a_cell_that_might_be_misread_is_no_number(cell, mark):
    assert parse_numbers(pa.array([cell, "7"]), mark)[1].to_pylist() == [True, False]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.from_regex(r"-?[0-9]{1,20}\.[0-9]{1,25}(e-?[0-9]{1,2})?", fullmatch=True))
def test_numbers_are_rounded_as_python_rounds_them(cell):
    for cells, mark in (([cell], "."), ([cell, "x"], "."), ([cell.replace(".", ",")], ",")):
        assert parse_numbers(pa.array(cells), mark)[0][0].as_py() == float(cell)


PIECES = [
    *'\n\n\n,,,;\t" 0123.-',
    "a",
    "time",
    "2026-01-13",
    "1/2/26",
    "n/a",
    "{",
    '"a":',
    "}",
    "=",
    "é",
]


@settings(
    derandomize=True,
    max_examples=400,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.sampled_from(["", "a,b\n", "time,a\n2026-01-13,1\n", '{"a":1}\n']),
    st.lists(st.sampled_from(PIECES), max_size=40).map("".join),
)
def test_no_text_crashes_the_command_or_skips_a_row_number(backtest, start, rest):
    run = backtest.attempt(backtest.file(start + rest))
    assert run.status in (0, 2)
    assert column(run.scores, "row") == [str(row) for row in range(len(run.scores))]
