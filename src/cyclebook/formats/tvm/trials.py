"""What TVM's tuners have in common: a trial on each line, targets, error numbers and lists of costs."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.formats.interface import Source
from cyclebook.formats.text.json_lines import JsonLines, Row
from cyclebook.tables.columns import distinct, with_columns
from cyclebook.tables.declaration import INTEGER, NUMBER, TEXT

_UnixSeconds = Annotated[float, msgspec.Meta(ge=0, lt=1e10)]
_ErrorNumber = Annotated[int, msgspec.Meta(ge=-(1 << 31), lt=1 << 31)]
# Seconds for each repeat, the error number, seconds spent building and measuring, and when.
Result = tuple[tuple[float, ...], _ErrorNumber, float, _UnixSeconds]

_OF_A_TASK = pa.schema(
    dict.fromkeys(("kernel", "family", "workload", "params", "device", "device_source"), TEXT)
)
_OF_A_TRIAL = pa.schema(
    {
        "task": pa.binary(),
        "config": TEXT,
        "costs": pa.list_(NUMBER),
        "error_number": INTEGER,
        "tuning_s": NUMBER,
        "measured_at": INTEGER,
    }
)

_FAILURES = {
    0: "no time recorded",
    1: "invalid schedule",
    2: "host compile error",
    3: "device compile error",
    4: "device run error",
    5: "wrong answer",
    6: "build timeout",
    7: "run timeout",
    8: "unknown error",
}
# In place of a time, AutoTVM writes 1e9 and the later tuners 1e10.
_PLACEHOLDER_COST_S = 1e9
_TELLING_OPTIONS = ("device", "arch", "mcpu", "mtriple")


def read_trials(
    source: Source, lines: JsonLines, to_row: Callable[[str], Row], describe: Callable[[bytes], Row]
) -> Iterator[pa.Table]:
    """The rows of a log with a trial on each line.

    Thousands of trials share a task, so `to_row` leaves it as bytes and `describe` sees each task once.
    """
    describe = lru_cache(maxsize=1024)(describe)

    def checked_row(text: str) -> Row:
        row = to_row(text)
        describe(row["task"])  # Refuses a bad task while its line is known.
        return row

    for trials in lines.batches(source, checked_row, _OF_A_TRIAL):
        if not source.facts.started and (first := pc.first(trials["measured_at"]).as_py()):
            source.facts.started = datetime.fromtimestamp(first / 1e6, UTC)
        keys, codes = distinct(trials, ["task"])
        tasks = pa.Table.from_pylist(
            [describe(key["task"]) if key["task"] else {} for key in keys], _OF_A_TASK
        )
        as_read = {name: trials[name] for name in ("config", "measured_at", "record")}
        yield with_columns(tasks.take(codes), {**as_read, **_outcomes(trials), "metrics": _metrics(trials)})


def result_fields(result: Result) -> Row:
    costs, error_number, tuning_s, timestamp = result
    measured_at = int(timestamp * 1e6) or None
    return {"costs": costs, "error_number": error_number, "tuning_s": tuning_s, "measured_at": measured_at}


def _metrics(trials: pa.Table) -> pa.Array:
    tuning_s = trials["tuning_s"].combine_chunks()
    offsets = np.append(0, np.cumsum(tuning_s.is_valid().to_numpy(zero_copy_only=False)))
    names = pa.repeat("build_and_measure_s", offsets[-1])
    return pa.MapArray.from_arrays(offsets, names, tuning_s.drop_null())


def _outcomes(trials: pa.Table) -> dict[str, pa.Array]:
    """The columns that say what happened, from `costs` (seconds for each repeat) and `error_number`.

    A row with no error number is malformed, and keeps its `status` and `failure`.
    """
    costs, errors = trials["costs"].combine_chunks(), trials["error_number"]
    seconds, owners = costs.flatten().to_numpy(), pc.list_parent_indices(costs).to_numpy()
    samples = np.bincount(owners, minlength=len(trials))
    fastest, slowest = np.full(len(trials), np.inf), np.full(len(trials), -np.inf)
    np.minimum.at(fastest, owners, seconds)
    np.maximum.at(slowest, owners, seconds)
    timed = (errors.fill_null(-1).to_numpy() == 0) & (samples > 0) & (slowest < _PLACEHOLDER_COST_S)
    numbers, codes = distinct(trials, ["error_number"])
    kinds = pa.array([_FAILURES.get(n, f"error {n}") for key in numbers for n in key.values()])
    return {
        "status": pc.coalesce(trials["status"], pc.if_else(timed, "ok", "failed")),
        "failure": pc.coalesce(trials["failure"], pc.if_else(timed, None, kinds.take(codes))),
        "duration_s": pa.array(np.bincount(owners, seconds, len(trials)) / samples.clip(1), mask=~timed),
        "samples": pa.array(samples, mask=~timed),
        "min_s": pa.array(fastest, mask=~timed),
        "max_s": pa.array(slowest, mask=~timed),
    }


def split_target(target: str) -> tuple[str, dict[str, str]]:
    """The kind and the options of a target such as "cuda -arch=sm_80 -model=a100"."""
    options = re.findall(r"""\s--?(\w+)=('[^']*'|\S+)""", target)
    return next(iter(target.split()), ""), {name: value.strip("'\"") for name, value in options}


def device_of(kind: str, options: Mapping[str, Any]) -> Row:
    """The device columns for a target."""
    model = options.get("model")
    if isinstance(model, str) and model not in ("", "unknown"):
        # A board's model covers both its CPU and its GPU, and they are two devices.
        return {"device": f"{model} CPU" if kind == "llvm" else model, "device_source": "log"}
    telling = [f"-{name}={options[name]}" for name in _TELLING_OPTIONS if options.get(name)]
    return {"device": " ".join([kind, *telling]) or None, "device_source": "target"}
