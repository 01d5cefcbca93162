"""The store's format version, and how a store of an earlier one is brought up to it.

Format 2 added the stored plan, two tables and some columns. The next run makes those, and a table takes new
columns whenever it is written (`DeltaTables.prepare`), so only the marker has to change.
"""

from uuid import uuid4

import msgspec

from cyclebook.errors import StorageError
from cyclebook.store.objects import Objects

FORMAT_VERSION = 2
_KEY = "store.json"


class Marker(msgspec.Struct):
    format_version: int
    # Tells this store from an earlier one at the same place.
    id: str = ""


def read_marker(objects: Objects) -> Marker | None:
    """None if there is no store. A store of a later release is refused."""
    content = None if objects.folder and not objects.folder.is_dir() else objects.get(_KEY)
    if content is None:
        return None
    try:
        marker = msgspec.json.decode(content, type=Marker)
    except msgspec.DecodeError as error:
        raise StorageError(f"{objects.address(_KEY)} is damaged: {error}") from error
    if marker.format_version > FORMAT_VERSION:
        raise StorageError(
            f"the store at {objects.location} has format version {marker.format_version}, and this release "
            f"reads up to {FORMAT_VERSION}: upgrade cyclebook"
        )
    return marker


def create_marker(objects: Objects) -> Marker | None:
    """Of two runs that make a store at once, both get the first one's marker."""
    objects.create(_KEY, msgspec.json.encode(Marker(FORMAT_VERSION, uuid4().hex)))
    return read_marker(objects)


def migrate(objects: Objects, marker: Marker) -> None:
    """Called before each write, so that an earlier release refuses the store instead of half using it."""
    if marker.format_version < FORMAT_VERSION:
        objects.put(_KEY, msgspec.json.encode(Marker(FORMAT_VERSION, marker.id)))
        marker.format_version = FORMAT_VERSION
