import subprocess
import sys
from datetime import date

import pyarrow as pa
import pytest

from cyclebook.errors import StorageError
from cyclebook.store import Store
from cyclebook.tables import FILES

MONDAY, TUESDAY = date(2025, 3, 3), date(2025, 3, 4)


@pytest.fixture(params=["disk", "s3"])
def store(request, tmp_path):
    return Store(
        request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path / "a b"), create=True
    )


def paths(store):
    return sorted(store.tables.read(FILES)["path"].to_pylist())


def test_replacing_a_day_leaves_the_others(store):
    store.tables.replace(FILES, [pa.table({"day": [MONDAY, TUESDAY], "path": ["a", "b"]})], [MONDAY, TUESDAY])
    store.tables.replace(FILES, [pa.table({"day": [MONDAY], "path": ["c"]})], [MONDAY])
    assert paths(store) == ["b", "c"]
    store.tables.replace(FILES, [], [TUESDAY])
    assert paths(store) == ["c"]


def test_a_write_that_fails_midway_commits_nothing(store):
    def parts():
        yield pa.table({"day": [MONDAY], "path": ["new"]})
        raise KeyError("midway")

    store.tables.replace(FILES, [pa.table({"day": [MONDAY], "path": ["old"]})], [MONDAY])
    with pytest.raises(KeyError, match="midway"):
        store.tables.replace(FILES, parts(), [MONDAY])
    assert paths(store) == ["old"]


def test_a_process_ends_cleanly_straight_after_reading_a_table(store):
    store.tables.replace(FILES, [pa.table({"day": [MONDAY], "path": ["a"]})], [MONDAY])
    program = (
        f"from cyclebook import store, tables; store.Store({store.location!r}).tables.read(tables.FILES)"
    )
    assert [subprocess.run([sys.executable, "-c", program]).returncode for _ in range(3)] == [0, 0, 0]


def test_a_newer_store_is_refused(store):
    store.objects.put("store.json", b'{"format_version": 99}')
    with pytest.raises(StorageError, match=r"format version 99.*upgrade"):
        Store(store.location, create=True)


def test_credentials_in_a_url_are_refused_unseen():
    with pytest.raises(StorageError, match="no credentials") as refusal:
        Store("s3://key:hunter2@bucket/store")
    assert "hunter2" not in str(refusal.value)
