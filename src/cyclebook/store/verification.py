"""Checks a store from its bytes up: raw files against their hashes, and tables against one another."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from cyclebook.collection.catalogue import Version, sightings, versions_by_path
from cyclebook.errors import StorageError
from cyclebook.store import Store
from cyclebook.store.scripts import script
from cyclebook.tables import FILES, RECORDS, RUN_SUMMARIES
from cyclebook.tables.hashing import sha256_of


class Fault(NamedTuple):
    subject: str
    problem: str


class Verification(NamedTuple):
    files: int
    records: int
    faults: list[Fault]


def verify(store: Store) -> Verification:
    import duckdb

    with store.locked():
        versions = [
            one for versions in versions_by_path(sightings(store).read()).values() for one in versions
        ]
        raw = {version.sighting.sha256: version for version in versions if version.sighting.sha256}
        with ThreadPoolExecutor(4) as pool:
            faults = [fault for fault in pool.map(partial(_check_bytes, store), raw.values()) if fault]
        seen = [{"path": one.sighting.path, "file_sha256": one.sighting.sha256} for one in versions]
        try:
            with store.connect(tables=(FILES, RECORDS, RUN_SUMMARIES)) as connection:
                connection.register("catalogue", pa.Table.from_pylist(seen, FILES.schema))
                faults += [Fault(*row) for row in connection.sql(script(__package__, "accounts")).fetchall()]
                ((records,),) = connection.sql("select coalesce(sum(records), 0) from files").fetchall()
        except (StorageError, duckdb.Error) as error:
            return Verification(len(raw), 0, [*faults, Fault("tables", str(error).partition("\n")[0])])
    return Verification(len(raw), records, faults)


def _check_bytes(store: Store, version: Version) -> Fault | None:
    key = store.raw_key(version.sighting.sha256 or "")
    if not store.objects.exists(key):
        return Fault(version.sighting.path, f"{key} is missing")
    with store.objects.on_disk(key) as path:
        intact = sha256_of(path) == version.sighting.sha256
    return (
        None if intact else Fault(version.sighting.path, f"{key} no longer has the bytes that were collected")
    )
