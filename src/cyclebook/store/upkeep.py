"""Clears away what nothing refers to, and makes a store forget all that it derived."""

from datetime import date

from cyclebook.errors import StorageError
from cyclebook.planning.plan import Plan
from cyclebook.store import Store
from cyclebook.store.stamps import Stamps, unfinished
from cyclebook.tables import STORED


def tidy(store: Store, plan: Plan) -> None:
    """Done before a run writes, so that a reader has until the next run to finish with replaced files."""
    for table in STORED:
        store.tables.vacuum(table)
    in_use = {file.digest.rows_key for files in plan.days.values() for file in files}
    for entry in store.objects.list("parsed"):
        if entry.key.endswith(".parquet") and entry.key not in in_use:
            store.objects.delete(entry.key)


def forget_derived(store: Store) -> None:
    """Leaves every day stale and every file unparsed. A sound table stays until it is replaced."""
    days: set[date] = set()
    damaged = []
    for table in STORED:
        try:
            days |= store.tables.days(table)
        except StorageError:
            damaged.append(f"tables/{table.name}")
    Stamps(unfinished(days), unfinished(days)).save(store)
    # Digests go before the rows that they point to.
    for prefix in ("parsed/digests", "parsed", "models", "validation", *damaged):
        for entry in store.objects.list(prefix):
            store.objects.delete(entry.key)
