"""Runs every source of features over a table, once for each distinct row."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from cyclebook.features import (
    estimates,
    gpu_schedules,
    ipu,
    knobs,
    launch,
    opencl,
    plain,
    schedules,
    shapes,
    templates,
)
from cyclebook.tables.columns import distinct
from cyclebook.tables.declaration import NUMBER_MAP
from cyclebook.work import least_work

INPUTS = ("tool", "kernel", "workload", "config", "params")
_JSON_INPUTS = ("workload", "config", "params")
_BATCH_ROWS = 5_000
# A tuner's trials share all but their configuration, so most sources have just given the same answer.
_REMEMBERED = 256
# No real size is larger, and a model can square this without overflow. NaN fails the comparison too.
_LARGEST = 1e30
# What a source raises when a log's JSON has another shape than the one that it knows.
_OTHER_SHAPE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Source(NamedTuple):
    extract: Callable[..., dict[str, float]]
    columns: tuple[str, ...]


SOURCES = (
    Source(plain.of_params, ("params",)),
    Source(plain.of_choice, ("workload", "config")),
    Source(launch.geometry, ("workload", "config")),
    Source(templates.arguments, ("kernel",)),
    Source(shapes.sizes, ("workload",)),
    Source(ipu.sizes_in_name, ("tool", "kernel")),
    Source(ipu.partitions, ("tool", "config")),
    Source(ipu.busiest_worker, ("tool", "workload")),
    Source(schedules.tiling, ("tool", "config")),
    Source(gpu_schedules.resources, ("tool", "config")),
    Source(knobs.hardware, ("workload", "config")),
    Source(opencl.structure, ("params",)),
    Source(estimates.of_compiler, ("params",)),
)


def features_of(rows: pa.Table) -> pa.Array:
    """Each row's features, as a map from name to finite number. No outcome column is read."""
    cases, case_of_row = distinct(rows, INPUTS)
    parse = lru_cache(_REMEMBERED)(_object)

    @lru_cache(_REMEMBERED)
    def run(source: Source, texts: tuple[str | None, ...]) -> dict[str, float]:
        pairs = zip(source.columns, texts, strict=True)
        values = [parse(text) if name in _JSON_INPUTS else text or "" for name, text in pairs]
        return _finite(source.extract, *values)

    def of_case(case: dict[str, str | None]) -> dict[str, float]:
        features = _finite(_least_work, case)
        for source in SOURCES:
            features |= run(source, tuple([case[name] for name in source.columns]))
        return features

    batches = [
        pa.array([of_case(case) for case in cases[start : start + _BATCH_ROWS]], NUMBER_MAP)
        for start in range(0, len(cases), _BATCH_ROWS)
    ]
    return pa.chunked_array(batches, NUMBER_MAP).combine_chunks().take(case_of_row)


def _least_work(case: dict[str, str | None]) -> dict[str, float]:
    work = least_work(case["tool"], case["kernel"], case["workload"], case["config"], case["params"])
    amounts = {"least_flop": work.flop, "least_bytes": work.bytes}
    return {name: amount for name, amount in amounts.items() if amount}


def _finite(extract: Callable[..., dict[str, float]], *values: object) -> dict[str, float]:
    try:
        features = extract(*values)
        return {name: float(value) for name, value in features.items() if abs(value) < _LARGEST}
    except _OTHER_SHAPE:
        return {}


def _object(text: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text or "{}", type=dict)
    except (msgspec.DecodeError, RecursionError):
        return {}
