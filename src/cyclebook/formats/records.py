"""Building blocks for the rows that a parser yields."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa

from cyclebook.tables import MEASUREMENTS

BATCH_RECORDS = 50_000
MALFORMED_TEXT_CHARACTERS = 2_000

_canonical = msgspec.json.Encoder(order="sorted")


def canonical_json(value: object) -> str:
    """JSON with sorted keys and no spaces, so that equal things compare equal."""
    return _canonical.encode(value).decode()


def malformed(place: str, cause: object, text: str | None = None) -> dict[str, Any]:
    """The row for a record that cannot be understood, such as `malformed("line 7", "cut off", line)`."""
    excerpt = text[:MALFORMED_TEXT_CHARACTERS] if text else None
    return {"status": "malformed", "failure": f"{place}: {cause}", "record": excerpt}


def batched(rows: Iterable[Mapping[str, Any]]) -> Iterator[pa.Table]:
    """Tables from rows keyed by column name, for logs that must be read one record at a time."""
    remaining = iter(rows)
    while batch := list(islice(remaining, BATCH_RECORDS)):
        used = set().union(*batch)
        yield pa.Table.from_pylist(batch, pa.schema([MEASUREMENTS.schema.field(name) for name in used]))
