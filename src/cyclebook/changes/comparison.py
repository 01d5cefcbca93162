"""Compares the records of two sides, series by series."""

from dataclasses import dataclass
from math import log, log1p

import duckdb
import pyarrow as pa

from cyclebook.changes.events import Row
from cyclebook.changes.intervals import Interval, interval
from cyclebook.changes.sides import Side
from cyclebook.errors import CyclebookError
from cyclebook.store.scripts import script
from cyclebook.tables import SERIES_KEY
from cyclebook.wording import clip, count

# Worst first.
VERDICTS = (
    "began to fail",
    "slower",
    "maybe slower",
    "only before",
    "unclear",
    "faster",
    "maybe faster",
    "stopped failing",
    "still failing",
    "only after",
    "similar",
)
SCHEMA = pa.schema(
    dict.fromkeys(("verdict", *SERIES_KEY), pa.string())
    | dict.fromkeys(("before_s", "after_s", "ratio", "ratio_low", "ratio_high", "time_lost_s"), pa.float64())
    | {"basis": pa.string()}
    | dict.fromkeys(("repeats_before", "repeats_after", "failed_before", "failed_after"), pa.int64())
)
# So that a slowdown of exactly 10% is not "more than 10%" by rounding.
_ROUNDING = 1e-12

Series = dict[tuple[str | None, ...], Row]


@dataclass
class Comparison:
    before: Side
    after: Side
    # With the columns of `SCHEMA`, worst first.
    rows: list[Row]
    notes: list[str]


def compare_sides(before: Side, after: Side, smallest_effect: float) -> Comparison:
    old, new = _series(before.records), _series(after.records)
    notes = [
        f"{label}: {note}" for label, side in (("Before", before), ("After", after)) for note in side.notes
    ]
    old_devices, new_devices = ({key[0] for key in side} for side in (old, new))
    if len(old_devices) == len(new_devices) == 1 and old_devices != new_devices:
        both = f"{old_devices.pop()} → {new_devices.pop()}"
        old, new = ({(both, *key[1:]): row for key, row in side.items()} for side in (old, new))
        notes.insert(0, f"Comparing across devices: {both}")
    if not old.keys() & new.keys():
        held = [f"{side.name} has {_contents(series)}" for side, series in ((before, old), (after, new))]
        problem = "no series in common (the same device, tool, kernel, workload and config)"
        raise CyclebookError(". ".join([f"{problem}: {'; '.join(held)}", *notes[:6]]))
    rows: list[Row] = [
        dict(zip(SERIES_KEY, key, strict=True)) | _compared(old.get(key), new.get(key), smallest_effect)
        for key in sorted(old.keys() | new.keys(), key=str)
    ]
    rows.sort(key=lambda row: (VERDICTS.index(row["verdict"]), -abs(row["time_lost_s"] or 0)))
    if flaky := sum(bool(row["ratio"] and row["failed_after"] and not row["failed_before"]) for row in rows):
        notes.insert(0, f"{count(flaky, 'series', 'series')} began to fail in some trials, but not in all")
    return Comparison(before, after, rows, notes)


def crosses(row: Row, percent: float) -> bool:
    """Whether this series fails a check that allows a slowdown of `percent`."""
    if row["ratio"] is None:
        return bool(row["verdict"] == "began to fail")
    is_beyond_noise = row["ratio_low"] is None or row["ratio_low"] > 1
    return bool(row["ratio"] > 1 + percent / 100 + _ROUNDING and is_beyond_noise)


def _series(records: pa.Table) -> Series:
    with duckdb.connect() as connection:
        connection.execute("set enable_progress_bar = false")
        connection.register("records", records)
        rows = connection.sql(script(__package__, "repeats")).to_arrow_table().to_pylist()
    return {tuple(row[name] for name in SERIES_KEY): row for row in rows}


def _contents(series: Series) -> str:
    sources = ", ".join(sorted({f"{device} ({tool})" for device, tool, *_ in series}))
    return f"{len(series):,} on {clip(sources, 200)}" if series else "none"


def _compared(old: Row | None, new: Row | None, smallest_effect: float) -> Row:
    row: Row = dict.fromkeys(name for name in SCHEMA.names if name not in SERIES_KEY)
    for when, series in (("before", old), ("after", new)):
        if series:
            row[f"{when}_s"], row[f"failed_{when}"] = series["median_s"], series["failed"]
            row[f"repeats_{when}"] = series["repeats"]
    if not (old and new):
        return row | {"verdict": "only before" if old else "only after"}
    if not new["median_s"]:
        return row | {"verdict": "began to fail" if old["median_s"] else "still failing"}
    if not old["median_s"]:
        return row | {"verdict": "stopped failing"}
    ratio, bounds = new["median_s"] / old["median_s"], interval(old, new)
    return row | {
        "verdict": _verdict(ratio, bounds, smallest_effect),
        "ratio": ratio,
        "ratio_low": bounds.low,
        "ratio_high": bounds.high,
        "basis": bounds.basis,
        "time_lost_s": (new["median_s"] - old["median_s"]) * new["samples"],
    }


def _verdict(ratio: float, bounds: Interval, smallest_effect: float) -> str:
    if ratio == 1 or abs(log(ratio)) < log1p(smallest_effect) - _ROUNDING:
        return "similar"
    direction = "slower" if ratio > 1 else "faster"
    if bounds.low is None or bounds.high is None:
        return f"maybe {direction}"
    return "unclear" if bounds.low <= 1 <= bounds.high else direction
