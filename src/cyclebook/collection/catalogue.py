"""The catalogue: every sighting of a file in the inbox, and the versions of each path that they add up to."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import msgspec

from cyclebook.store import Store
from cyclebook.store.journal import Journal


class Sighting(msgspec.Struct, frozen=True, omit_defaults=True):
    """One entry of the catalogue: a file as a collection found it."""

    path: str
    sha256: str | None
    size: int
    modified: datetime
    # The same for a whole collection, so that "seen before" means "on an earlier night".
    first_seen: datetime
    stamp: str
    device: str | None = None
    # Why there are no bytes, or not all of them.
    problem: str | None = None
    # Its members have sightings of their own, under its path.
    is_archive: bool = False


def sightings(store: Store) -> Journal[Sighting]:
    return Journal(store.objects, "catalogue", Sighting)


@dataclass(eq=False)
class Version:
    """One content of one path."""

    sighting: Sighting
    number: int
    overwritten_at: datetime | None = None

    @property
    def name(self) -> str:
        return self.sighting.path.rpartition("/")[2]


def versions_by_path(seen: list[Sighting]) -> dict[str, list[Version]]:
    """Oldest first. A file that was only touched is no new version."""
    versions: dict[str, list[Version]] = defaultdict(list)
    for sighting in seen:
        known = versions[sighting.path]
        if known and known[-1].sighting.sha256 is None:
            known.pop()  # A failure to collect is of interest only while it lasts.
        if known and sighting.sha256 == known[-1].sighting.sha256:
            continue
        if known and sighting.sha256:
            known[-1].overwritten_at = sighting.first_seen
        known.append(Version(sighting, len(known) + 1))
    return dict(sorted(versions.items()))
