import json
import math
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cyclebook.formats import Source
from cyclebook.formats.text import json_cursor
from cyclebook.formats.text.json_document import Damage, Layout, documents

LAYOUT = Layout(records_under="events", record_key="id")
EVENTS = [{"id": n, "args": {"text": 'a "b" {c}' * n, "size": 10.5**n}} for n in range(30)]
TEXT = json.dumps({"tool": "x", "events": EVENTS, "clock": 12345}, indent=1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.json"

    def read(text, layout=LAYOUT):
        path.write_text(text)
        source = Source(path, path.name)
        return [(list(one.entries), one.fields) for one in documents(source, layout)], source.facts

    return read


@given(st.integers(1, 600))
def test_the_size_of_the_window_changes_nothing(read, window):
    with patch.object(json_cursor, "WINDOW_CHARACTERS", window):
        found, facts = read(f"[INFO] rack 4\n\n{TEXT}\n{TEXT}\nDone.")
    assert found == [(EVENTS, {"tool": "x", "clock": 12345})] * 2
    assert facts.title == "[INFO] rack 4"
    assert facts.notes == [
        f"text outside the JSON skipped at line {2 * len(TEXT.splitlines()) + 3}, column 1"
    ]


@given(st.integers(20, len(TEXT) - 1), st.booleans())
def test_a_cut_keeps_every_whole_record_and_is_reported(read, cut, restarted):
    found, _ = read(TEXT[:cut] + TEXT * restarted)
    *whole, last = found[0][0]
    assert whole == EVENTS[: TEXT[:cut].count("\n  }")]
    assert isinstance(last, Damage)
    assert [entries for entries, _ in found[1:]] == [EVENTS] * restarted


def test_each_damaged_record_is_one_entry_with_its_place(read):
    [(entries, fields)], _ = read(
        '{"events": [{"id": 1},\n {"id": 2,5}, {"id": "a"b"}, {"id": 4}], "clock": 9}'
    )
    assert [entry.place for entry in entries[1:3]] == ["line 2, column 2", "line 2, column 15"]
    assert (entries[0], entries[3:], fields) == ({"id": 1}, [{"id": 4}], {"clock": 9})


def test_a_damaged_header_costs_no_record(read):
    [(entries, _)], _ = read(TEXT.replace('"x"', "x"))
    assert (entries[0].place, entries[1:]) == ("line 2, column 10", EVENTS)


def test_a_cache_that_is_still_open_is_not_damaged(read):
    layout = Layout("cache", "time", may_stay_open=True)
    [(entries, _)], _ = read('{"name": "k", "cache": {"1": {"time": NaN}, "2": {"time": Infinity},\n', layout)
    assert math.isnan(entries[0]["time"])
    assert entries[1:] == [{"time": math.inf}]


@pytest.mark.parametrize(
    ("value", "cause"),
    [("[" * 5_000, "nested"), ('"\\ud800"', "half a character"), (f'"{"x" * 900_000}"', "longer than")],
    ids=["deep", "surrogate", "long"],
)
def test_values_past_a_limit_are_damage(read, value, cause):
    with patch.object(json_cursor, "LONGEST_VALUE_CHARACTERS", 100_000):
        [(entries, _)], _ = read(f'{{"events": [{{"id": {value}}}, {{"id": 2}}]}}')
    assert cause in entries[0].cause
    assert entries[1:] == [{"id": 2}]
