import gzip
import os

import pytest
from farm import dispatches, trials

from cyclebook.collection import inbox
from cyclebook.collection.collecting import collect
from cyclebook.errors import StorageError
from cyclebook.store import Store


def test_a_collected_file_is_not_read_again(farm, monkeypatch):
    farm.put("a.csv", dispatches(900))
    assert len(farm.collect().new) == 1
    monkeypatch.setattr(inbox._FolderInbox, "fetch", lambda *_: pytest.fail("read again"))
    assert farm.collect().new == []


def test_a_touched_file_changes_nothing(farm):
    farm.put("a.csv", dispatches(900))
    farm.build()
    farm.put("a.csv", dispatches(900), modified="2025-07-01T00:00:00")
    assert farm.collect().new == []
    assert farm.stale() == []


def test_bad_files_are_listed_and_kept_and_their_good_records_used(farm):
    long = gzip.compress(trials(*(0.1 + index / 7919 for index in range(400))).encode())
    contents = {
        "empty.csv": b"",
        "notes.txt": b"swapped the fan\n",
        "noise.bin": bytes(range(256)),
        "header.csv": dispatches().encode(),
        "cut.json.gz": long[: len(long) // 2],
        "corrupt.json.gz": long[:-8] + bytes(8),
        "bad/run.toml": b"device = MI210",
    }
    for name, content in contents.items():
        farm.put(name, content)
    farm.build()
    files = {row[0]: row[1:] for row in farm.rows("select path, outcome, reason, file_sha256 from files")}
    assert {path: outcome for path, (outcome, *_) in files.items()} == {
        "empty.csv": "empty",
        "notes.txt": "unrecognised",
        "noise.bin": "unrecognised",
        "header.csv": "empty",
        "cut.json.gz": "partial",
        "corrupt.json.gz": "unreadable",
        "bad/run.toml": "unreadable",
    }
    assert "cut off" in files["cut.json.gz"][1]
    assert "line 1" in files["bad/run.toml"][1]
    assert all(farm.store.objects.get(Store.raw_key(files[name][2])) == contents[name] for name in contents)
    assert 100 < farm.value("select count(*) from measurements") < 400
    assert farm.value("select bool_and(records = measurements + quarantined + counted_elsewhere) from files")


def test_what_cannot_be_copied_is_listed_until_it_can(farm):
    os.mkfifo(farm.inbox / "pipe")
    (farm.inbox / "link.csv").symlink_to(farm.root / "elsewhere.csv")
    assert [outcome for *_, outcome in farm.planned()] == ["unreadable", "unreadable"]
    assert farm.collect().new == []
    (farm.root / "elsewhere.csv").write_text(dispatches(900))
    assert [outcome for *_, outcome in farm.planned()] == ["parsed", "unreadable"]


def test_odd_names_are_collected(farm):
    for number, name in enumerate(["a#1", "sp ace/ü%20.csv", os.fsdecode(b"caf\xe9.csv"), ".hidden"]):
        farm.put(name, dispatches(900 + number))
    assert [outcome for *_, outcome in farm.planned()] == ["parsed"] * 4


def test_a_store_inside_the_inbox_is_not_collected(farm):
    farm.location = str(farm.inbox / "store")
    farm.put("a.csv", dispatches(900))
    farm.collect()
    assert farm.collect().listed == 1


def test_an_inbox_inside_the_store_is_refused(farm):
    with pytest.raises(StorageError, match="inside the store"):
        collect(inbox.open_inbox(str(farm.inbox)), Store(str(farm.root), create=True))
