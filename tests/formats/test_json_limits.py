import json
import re

import pyarrow as pa
import pytest

from cyclebook.formats import Source
from cyclebook.formats.limits import LONGEST_LINE
from cyclebook.formats.text.json_document import Layout, documents
from cyclebook.formats.text.json_limits import DEEPEST_NESTING, LONGEST_VALUE_CHARACTERS
from cyclebook.formats.text.json_lines import JsonLines


@pytest.fixture
def failures(tmp_path):
    """Why a record with this value is refused, if it is, having checked that the next one is read."""
    path = tmp_path / "log"

    def in_document(value):
        path.write_text(f'{{"events": [{{"id": {value}}}, {{"id": 2}}]}}')
        [[first, second]] = [
            list(one.entries) for one in documents(Source(path, "log"), Layout("events", "id"))
        ]
        assert second == {"id": 2}
        return getattr(first, "cause", None)

    def in_lines(value):
        path.write_text(f'{{"id": {value}}}\n{{"id": 2}}\n')
        lines = JsonLines(re.compile('{"id"'), re.compile("}$"))
        [rows] = lines.batches(Source(path, "log"), lambda line: json.loads(line), pa.schema([]))
        first, second = rows["failure"].to_pylist()
        assert second is None
        return first

    yield {"document": in_document, "lines": in_lines}
    path.unlink()


@pytest.mark.parametrize("form", ["document", "lines"])
def test_nesting_is_read_up_to_its_limit(failures, form):
    def nested(depth):
        return "[" * (depth - 1) + '"[[{"' + "]" * (depth - 1)

    assert failures[form](nested(DEEPEST_NESTING)) is None
    for depth in (DEEPEST_NESTING + 1, 100_000):
        assert "limit of 200 levels" in failures[form](nested(depth))


@pytest.mark.parametrize(("form", "limit"), [("document", LONGEST_VALUE_CHARACTERS), ("lines", LONGEST_LINE)])
def test_length_is_read_up_to_its_limit(failures, form, limit):
    assert failures[form](f'"{"x" * (limit - 10)}"') is None
    assert f"longer than the limit of {limit:,} characters" in failures[form](f'"{"x" * (limit + 999)}"')
