"""Records what each stage was last built from. That is how a stale day is known."""

from collections.abc import Iterable, Mapping
from datetime import date

import msgspec

from cyclebook.errors import StorageError
from cyclebook.store import Store
from cyclebook.store.lock import check_still_held

_KEY = "built.json"


class Stamps(msgspec.Struct):
    """Read and write them with the store's lock held. A day is left out if it is known to be empty."""

    measured: dict[date, str] = {}
    summarised: dict[date, str] = {}
    # For the stages that cover the whole history, by name.
    whole: dict[str, str] = {}

    @classmethod
    def load(cls, store: Store) -> "Stamps":
        try:
            return msgspec.json.decode(store.objects.get(_KEY) or b"{}", type=cls)
        except msgspec.DecodeError as error:
            raise StorageError(
                f"{store.objects.address(_KEY)} is damaged: `cyclebook rebuild` remakes it"
            ) from error

    def save(self, store: Store) -> None:
        check_still_held(store.objects)
        store.objects.put(_KEY, msgspec.json.encode(self))


def unfinished(days: Iterable[date]) -> dict[date, str]:
    """Saved before a write, so that a run killed at any point leaves these days stale."""
    return dict.fromkeys(days, "unfinished")


def restamp(stamps: dict[date, str], days: Iterable[date], wanted: Mapping[date, str]) -> None:
    for day in days:
        stamps.pop(day, None)
        if day in wanted:
            stamps[day] = wanted[day]
