"""A store of an earlier release takes columns that were declared since."""

import json
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest

from cyclebook.planning import digests
from cyclebook.store.migration import FORMAT_VERSION
from cyclebook.tables import MEASUREMENTS, STORED, Column

LATER = Column("declared_later", pa.string(), "")


@pytest.fixture
def store(farm):
    shutil.unpack_archive(Path(__file__).parent / "stores/format-1.tar.gz", farm.location, filter="data")
    return farm.store


@pytest.mark.parametrize("table", STORED, ids=lambda table: table.name)
def test_a_table_takes_a_new_column_and_keeps_its_rows(store, table):
    wider = replace(table, columns=(table.columns[0], LATER, *table.columns[1:]))
    before = store.tables.read(table)
    assert store.tables.read(wider) == wider.conform(before)

    days = [date(2025, 3, 20)] if table.by_day else None
    new = wider.conform(pa.table({LATER.name: ["new"]} | ({"day": days} if days else {})))
    store.tables.replace(wider, [new], days)
    after = store.tables.read(wider)
    assert after.filter(after[LATER.name].is_valid()) == new
    kept = after.filter(after[LATER.name].is_null()).select(table.schema.names)
    assert sorted(map(str, kept.to_pylist())) == sorted(map(str, before.to_pylist() if days else []))


def test_reading_leaves_the_format_and_writing_raises_it(store):
    def marker():
        return json.loads(store.objects.get("store.json"))

    before = marker()
    store.tables.read(STORED[0])
    assert marker() == before | {"format_version": 1}
    with store.locked():
        assert marker() == before | {"format_version": FORMAT_VERSION}


def test_parsed_rows_gain_a_new_column_as_nulls(store, monkeypatch):
    monkeypatch.setattr(
        digests, "MEASUREMENTS", replace(MEASUREMENTS, columns=(*MEASUREMENTS.columns, LATER))
    )
    key = next(entry.key for entry in store.objects.list("parsed") if entry.key.endswith(".parquet"))
    for columns in (None, ["kernel", LATER.name]):
        [rows] = digests.parsed_rows(store, key, columns)
        assert rows[LATER.name].null_count == len(rows) > 0
