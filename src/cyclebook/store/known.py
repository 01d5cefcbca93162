"""Remembers where this user has had a store, so that one that has vanished is not taken for a new one."""

import logging
from pathlib import Path

from platformdirs import user_state_path

from cyclebook.errors import StorageError
from cyclebook.store.migration import read_marker
from cyclebook.store.objects import Objects
from cyclebook.store.store import Store
from cyclebook.tables.hashing import fingerprint

log = logging.getLogger(__name__)


def has_vanished(location: str) -> bool:
    objects = Objects(location)
    return _note_of(objects.location).exists() and read_marker(objects) is None


def open_or_create(location: str, *, even_if_vanished: bool = False) -> Store:
    if not even_if_vanished and has_vanished(location):
        raise StorageError(
            f"the store at {Objects(location).location} has vanished. Mount or restore it, or start a new "
            "one with `cyclebook run INBOX`"
        )
    store = Store(location, create=True)
    note = _note_of(store.location)
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(store.location, errors="replace")
    except OSError as error:
        log.warning("A lost store will not be noticed, since %s cannot be written: %s", note, error.strerror)
    return store


def _note_of(location: str) -> Path:
    return user_state_path("cyclebook") / "stores" / fingerprint(location.encode(errors="replace"))
