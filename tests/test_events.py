"""The messages agree with their schemas and their documentation."""

import json
import re
from pathlib import Path

import jsonschema
import numpy as np

from tests.state.pipelines import feed, new_pipeline
from tests.stream.fleet import as_record, fleet, readings
from worker.events import encode, format_times
from worker.ingest.types import NO_TIME

DOCS = Path(__file__).parents[1] / "docs"


def validated(text):
    message = json.loads(text, parse_constant=lambda word: 1 / 0)
    jsonschema.validate(message, json.loads((DOCS / f"schemas/{message['type']}.json").read_text()))
    return message


def test_output_holds_to_the_schemas_even_for_absurd_and_missing_values():
    records = fleet(hosts=1, rows=1500)
    records[1400] = as_record("host-0", [1e200, 0, 0, 0, 0, 0])
    records[1450] = as_record("host-0", [40, 0, 0, np.nan, 0, 0])
    messages = [validated(encode(m)) for m in feed(new_pipeline(), records, 0, 1500)]
    assert {message.get("status") for message in messages} == {None, "firing", "resolved"}
    alerts = {m["source"]["offset"]: m for m in messages if m["type"] == "alert"}
    assert alerts[1400]["features"][0]["value"] == 1e200
    assert (alerts[1450]["missing"], alerts[1450]["time"]) == (["f3"], "1970-01-01T00:24:10.000Z")
    for message in messages:
        shares = [feature["share"] for feature in message["features"]]
        assert shares == sorted(shares, reverse=True)


def test_rows_of_one_record_have_ids_of_their_own():
    records = [as_record("a", row) for row in readings(400)]
    spike = as_record("a", [50, 0, 0, 0, 0, 0])[1]
    records.append((None, b"[%b,%b]" % (spike, spike)))
    messages = feed(new_pipeline(), records, 0, 401)
    ids = [m.id for m in messages if m.type == "alert" and m.source.offset == 400]
    assert ids == ["metrics:0:400", "metrics:0:400:1"]


def test_times():
    times = np.array([1_798_884_904_120_999, NO_TIME])
    assert format_times(times) == ["2027-01-02T10:15:04.120Z", None]


def test_the_documented_examples_hold_to_the_schemas():
    examples = re.findall(r"```json\n(.*?)```", (DOCS / "messages.md").read_text(), re.S)
    assert [validated(example)["type"] for example in examples] == ["incident", "alert"]
