"""Append-only lists of small records, kept as JSON lines in files that never change."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import msgspec

from cyclebook.errors import StorageError
from cyclebook.store.objects import Entry, Objects

Record = TypeVar("Record", bound=msgspec.Struct)

_MOST_SEGMENTS = 32


class Journal(Generic[Record]):
    """Use it only while holding the store's lock."""

    def __init__(self, objects: Objects, prefix: str, kind: type[Record]) -> None:
        self._objects, self._prefix, self._decoder = objects, prefix, msgspec.json.Decoder(kind)

    def read(self) -> list[Record]:
        """Every record, oldest first."""
        try:
            return [self._decoder.decode(line) for line in self._lines(self._keys())]
        except msgspec.DecodeError as error:
            raise StorageError(f"{self._objects.address(self._prefix)} is damaged: {error}") from error

    def append(self, records: Sequence[Record]) -> None:
        if not records:
            return
        segments = self._keys()
        merged = segments if len(segments) >= _MOST_SEGMENTS else []
        lines = [*self._lines(merged), *map(msgspec.json.encode, records)]
        number = int(segments[-1].rpartition("/")[2].partition(".")[0]) + 1 if segments else 1
        self._objects.remembered.pop(self._prefix, None)
        if not self._objects.create(f"{self._prefix}/{number:010}.jsonl", b"\n".join(lines) + b"\n"):
            raise StorageError(f"another run wrote to {self._objects.address(self._prefix)} at the same time")
        self._objects.delete(*merged)

    def segments(self) -> list[Entry]:
        """Its files. They change with every append, and can be listed without the lock."""
        listed = self._objects.once(self._prefix, self._objects.list)
        return [entry for entry in listed if entry.key.endswith(".jsonl")]

    def _keys(self) -> list[str]:
        return [entry.key for entry in self.segments()]

    def _lines(self, segments: list[str]) -> list[bytes]:
        with ThreadPoolExecutor(8) as pool:
            contents = list(pool.map(self._objects.get, segments))
        # A merge that was killed leaves some lines twice. The merged copy is the later one, and is in order.
        newest_first = reversed([line for content in contents for line in (content or b"").splitlines()])
        return list(dict.fromkeys(newest_first))[::-1]
