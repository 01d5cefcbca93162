"""What tuners' readers share: repeats, metrics, dates and made-up names."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, islice
from typing import Any

from cyclebook.formats.interface import Facts
from cyclebook.formats.text.json_document import Document
from cyclebook.tables.hashing import fingerprint

# Kernel Tuner writes these in place of a time, in its caches and in T4 files.
FAILED_CONFIGS = {
    "InvalidConfig": "invalid configuration",
    "CompilationFailedConfig": "compile error",
    "RuntimeFailedConfig": "device run error",
}


def failed(kind: str) -> dict[str, Any]:
    return {"status": "failed", "failure": kind}


def is_number(value: object) -> bool:
    """Whether a value from JSON is a finite number."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) <= sys.float_info.max


def numbers_in(values: Mapping[str, Any]) -> list[tuple[str, float]]:
    return [(name, float(value)) for name, value in values.items() if is_number(value)]


def whole(value: Any) -> Any:
    """With 64.0 written as 64, so that a script that saved the file again makes no new configuration."""
    if isinstance(value, dict):
        return {name: whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return [whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def repeats_in(times: object) -> list[float]:
    """The times in a list, which some backends nest one level deep. Empty unless all are numbers."""
    if not isinstance(times, list):
        return []
    flat = [time for item in times for time in (item if isinstance(item, list) else [item])]
    return [float(time) for time in flat] if all(map(is_number, flat)) else []


def spread(repeats: list[float], per_second: float) -> dict[str, Any]:
    if not repeats:
        return {}
    return {"samples": len(repeats), "min_s": min(repeats) / per_second, "max_s": max(repeats) / per_second}


def measured_at(timestamp: object, facts: Facts) -> datetime | None:
    """A trial's own time, if it has a zone. The first one dates the log, with or without."""
    if timestamp is None:
        return None
    try:
        moment = datetime.fromisoformat(str(timestamp))
    except ValueError:
        moment = None
    if not moment or not 1970 < moment.year < 3000:
        facts.note("timestamps that are no ISO 8601 dates were left out")
        return None
    facts.started = facts.started or moment
    return moment if moment.tzinfo else None


def entries_once_known(document: Document, *keys: str) -> Iterator[Any]:
    """The entries, held back only if these top-level keys come after them, as in a file with sorted keys."""
    first = list(islice(document.entries, 1))
    is_known = all(key in document.fields for key in keys)
    return chain(first, document.entries if is_known else list(document.entries))


def short_hash(value: object) -> str:
    return fingerprint(value)[:8]


def unnamed_kernel(parameters: Iterable[str]) -> str:
    """Kernels that have no name are told apart by the names of their tuning parameters."""
    return f"unnamed kernel {short_hash(sorted(parameters))}"
