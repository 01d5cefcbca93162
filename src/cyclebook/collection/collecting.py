"""Copies new files from the inbox into `raw/`, and records each sighting."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from cyclebook.collection.catalogue import Sighting, sightings
from cyclebook.collection.inbox import Inbox, InboxFile
from cyclebook.errors import LogError, StorageError
from cyclebook.formats import archives
from cyclebook.formats.limits import size_problem
from cyclebook.store import Store
from cyclebook.tables.hashing import sha256_of

_COPIES_AT_ONCE = 4


@dataclass
class Collection:
    listed: int
    new: list[Sighting]
    last_arrival: datetime | None


def collect(inbox: Inbox, store: Store, device: str | None = None, zone: tzinfo = UTC) -> Collection:
    if f"{inbox.location}/".startswith(f"{store.location}/"):
        raise StorageError(f"the inbox {inbox.location} is inside the store: give each a place of its own")
    with store.locked():
        catalogue = sightings(store)
        seen = catalogue.read()
        latest = {sighting.path: sighting for sighting in seen}
        collected = {(sighting.path, sighting.stamp) for sighting in seen if sighting.sha256}
        listing = list(inbox.walk(excluding=store.location))
        now = datetime.now(UTC)

        def copy_in(found: InboxFile) -> list[Sighting]:
            with TemporaryDirectory(prefix="cyclebook-") as scratch:
                copy = Path(scratch, "file")
                problem = found.problem or size_problem(found.size) or inbox.fetch(found, copy)
                sighting = Sighting(
                    found.path, None, found.size, found.modified, now, found.stamp, device, problem
                )
                if problem:
                    return [sighting]
                sighting = replace(sighting, sha256=_store_raw(copy, store), size=copy.stat().st_size)
                return (
                    list(_unpacked(sighting, copy, store, zone)) if archives.is_archive(copy) else [sighting]
                )

        with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
            unseen = [found for found in listing if (found.path, found.stamp) not in collected]
            copied = [sighting for group in pool.map(copy_in, unseen) for sighting in group]

        def has_changed(sighting: Sighting) -> bool:
            last = latest.get(sighting.path)
            return last is None or (last.sha256, last.problem) != (sighting.sha256, sighting.problem)

        # One append, after all the bytes: a log is never in the catalogue without tonight's `run.toml`.
        catalogue.append([sighting for sighting in copied if sighting.sha256 or has_changed(sighting)])
    new = [sighting for sighting in copied if has_changed(sighting)]
    return Collection(len(listing), new, max((sighting.first_seen for sighting in seen + new), default=None))


def _unpacked(archive: Sighting, copy: Path, store: Store, zone: tzinfo) -> Iterator[Sighting]:
    """Members are kept as files of their own, so that a log counts the same whether or not it was packed."""
    try:
        for member in archives.members(copy, zone):
            yield replace(
                archive,
                path=f"{archive.path}/{member.path}",
                sha256=_store_raw(member.content, store) if member.content else None,
                size=member.content.stat().st_size if member.content else 0,
                modified=member.modified or archive.modified,
                problem=member.problem,
                is_archive=member.is_archive,
            )
    except LogError as error:
        archive = replace(archive, problem=str(error))
    yield replace(archive, is_archive=True)


def _store_raw(copy: Path, store: Store) -> str:
    sha256 = sha256_of(copy)
    if not store.objects.exists(store.raw_key(sha256)):
        store.objects.put(store.raw_key(sha256), copy)
    return sha256
