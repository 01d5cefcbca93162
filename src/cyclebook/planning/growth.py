"""Tells a log that has grown from one that was overwritten by a new run."""

import hashlib

import msgspec

from cyclebook.formats.parsing import open_log
from cyclebook.planning.digests import Digest, parsed_rows
from cyclebook.store import Store
from cyclebook.store.journal import Journal
from cyclebook.tables.hashing import fingerprint

_IDENTITY = ("kernel", "workload", "config", "status", "duration_s", "start_ns", "measured_at", "build")


class _Answer(msgspec.Struct):
    pair: str
    grown: bool


class AppendDetector:
    """Finds whether a version is an older one with more appended. Answers are costly, so are stored."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._journal = Journal(store.objects, "parsed/growth", _Answer)
        self._known = {answer.pair: answer.grown for answer in self._journal.read()}
        self._new: list[_Answer] = []

    def has_grown(self, old: Digest, new: Digest, new_sha256: str) -> bool:
        pair = fingerprint(old.key, old.rows_key, new.key, new.rows_key)
        if pair not in self._known:
            # Bytes catch a line that was cut off inside a number; records catch a rewritten JSON document.
            self._known[pair] = self._records_are_prefix(old, new) or self._bytes_are_prefix(
                old, new, new_sha256
            )
            self._new.append(_Answer(pair, self._known[pair]))
        return self._known[pair]

    def save(self) -> None:
        self._journal.append(self._new)

    def _records_are_prefix(self, old: Digest, new: Digest) -> bool:
        if not (old.rows_key and new.rows_key and 0 < old.last_valid_position <= new.last_valid_position):
            return False
        return all(
            self._hash_of_first(count, old.rows_key) == self._hash_of_first(count, new.rows_key)
            for count in (1, old.last_valid_position)
        )

    def _hash_of_first(self, count: int, rows_key: str) -> bytes:
        import pandas as pd

        running = hashlib.sha256()
        for rows in parsed_rows(self._store, rows_key, _IDENTITY):
            frame = rows.slice(0, count).to_pandas(integer_object_nulls=True).astype({"start_ns": "Int64"})
            running.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
            if (count := count - len(frame)) == 0:
                break
        return running.digest()

    def _bytes_are_prefix(self, old: Digest, new: Digest, new_sha256: str) -> bool:
        if old.content_size > new.content_size:
            return False
        running, left = hashlib.sha256(), old.content_size
        with (
            self._store.objects.on_disk(self._store.raw_key(new_sha256)) as path,
            open_log(path, "", {}) as log,
            log.source.path.open("rb") as content,
        ):
            while block := content.read(min(left, 1 << 20)):
                running.update(block)
                left -= len(block)
        return running.hexdigest() == old.content_sha256
