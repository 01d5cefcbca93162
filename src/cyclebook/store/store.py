"""The store's layout and format version."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import date
from tempfile import gettempdir
from typing import TYPE_CHECKING
from uuid import uuid4

import msgspec

from cyclebook.errors import StorageError
from cyclebook.store.delta import DeltaTables
from cyclebook.store.lock import locked
from cyclebook.store.objects import Objects
from cyclebook.tables import RECORDS, STORED, Table

if TYPE_CHECKING:
    import duckdb

FORMAT_VERSION = 1
_MARKER = "store.json"


class _Marker(msgspec.Struct):
    format_version: int
    # Tells this store from an earlier one at the same place.
    id: str = ""


class Store:
    def __init__(self, location: str, *, create: bool = False) -> None:
        self.objects = Objects(location)
        self.tables = DeltaTables(self.objects)
        folder = self.objects.folder
        if create and not self.objects.exists(_MARKER):
            self.objects.create(_MARKER, msgspec.json.encode(_Marker(FORMAT_VERSION, uuid4().hex)))
        content = None if folder and not folder.is_dir() else self.objects.get(_MARKER)
        if content is None:
            raise StorageError(f"there is no store at {self.location}: make one with `cyclebook run INBOX`")
        try:
            marker = msgspec.json.decode(content, type=_Marker)
        except msgspec.DecodeError as error:
            raise StorageError(f"{self.objects.address(_MARKER)} is damaged: {error}") from error
        self.id, version = marker.id, marker.format_version
        if version > FORMAT_VERSION:
            raise StorageError(
                f"the store at {self.location} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}: upgrade cyclebook"
            )

    @property
    def location(self) -> str:
        return self.objects.location

    def locked(self) -> AbstractContextManager[None]:
        """Held by whoever writes. Readers of tables and reports need no lock."""
        return locked(self.objects)

    @staticmethod
    def raw_key(sha256: str) -> str:
        return f"raw/{sha256[:2]}/{sha256}"

    def connect(
        self,
        days: Sequence[date] | None = None,
        tables: Sequence[Table] = STORED,
        loaded: Sequence[Table] = (),
    ) -> "duckdb.DuckDBPyConnection":
        """DuckDB over the tables as they stand now. Opening fewer days or tables is quicker.

        Each query opens every day's file again, unless the table is among those `loaded` once.
        """
        import duckdb

        connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "temp_directory": f"{gettempdir()}/cyclebook-{uuid4().hex}",
            }
        )
        connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
        for table in tables:
            connection.register(table.name, self.tables.dataset(table, days if table.by_day else None))
        for table in loaded:
            connection.register("stored", self.tables.dataset(table))
            connection.execute(f"create temp table {table.name} as from stored")
        if RECORDS in tables:
            connection.execute(
                "create temp view measurements as select * exclude (rule, reason) from records "
                "where rule is null;"
                "create temp view quarantine as select * from records where rule is not null"
            )
        return connection
