"""A store's model registry: a JSON file for each model under `models/`, and an index of the current ones."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from hashlib import sha256
from typing import Any

import msgspec

from cyclebook.errors import CyclebookError, StorageError
from cyclebook.models import saved
from cyclebook.models.cost_model import CostModel
from cyclebook.models.model import Model, Scope
from cyclebook.store import Store

_FOLDER = "models"
_INDEX = f"{_FOLDER}/index.json"


class Entry(msgspec.Struct):
    """What the last refit decided for one group."""

    scope: Scope
    # A fingerprint of the data at the last refit. A model that was kept learned from earlier ones.
    considered: str
    # When the newest file that the model learned from was collected.
    learned_until: datetime | None
    # Columns of `model_scores`.
    score: dict[str, Any]
    # None for a family with too little data.
    key: str | None = None


def entries(store: Store) -> list[Entry]:
    index = store.objects.get(_INDEX)
    return saved.decode(index, list[Entry], store.objects.address(_INDEX)) if index else []


def usable_entries(store: Store) -> dict[Scope, Entry]:
    """The entries that a refit can build on. An unreadable index, or a lost file, means fitting afresh."""
    present = {entry.key for entry in store.objects.list(_FOLDER)} | {None}
    index = store.objects.get(_INDEX) or b""
    with suppress(CyclebookError):
        return {one.scope: one for one in saved.decode(index, list[Entry], _INDEX) if one.key in present}
    return {}


def fetch(store: Store, key: str) -> Model:
    text = store.objects.get(key)
    if text is None:
        raise StorageError(f"{store.objects.address(key)} is missing: `cyclebook rebuild` fits it again")
    return saved.decode(text, Model, store.objects.address(key))


def load(store: Store, wanted: Callable[[Scope], bool] = lambda scope: True) -> CostModel:
    """The models of the last refit. Before the first, it knows no device."""
    return CostModel(fetch(store, entry.key) for entry in entries(store) if entry.key and wanted(entry.scope))


def put(store: Store, model: Model) -> str:
    text = saved.encode(model)
    key = f"{_FOLDER}/{sha256(text).hexdigest()}.json"
    store.objects.put(key, text)
    return key


def commit(store: Store, current: Sequence[Entry]) -> None:
    """Writes the index, after the files that it names, so that a reader sees one whole fit."""
    index, previous = saved.encode(current), store.objects.get(_INDEX) or b""
    if index == previous:
        return
    store.objects.put(_INDEX, index)
    for file in store.objects.list(_FOLDER):
        # The previous fit's files stay, for a reader that has just opened its index.
        if file.key != _INDEX and file.key.encode() not in index + previous:
            store.objects.delete(file.key)
