"""Picks the bound that applies to a row, and works it out once for each distinct problem."""

from functools import lru_cache
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.tables.columns import distinct, with_columns
from cyclebook.work import ansor, autotvm, ipu, mixbench
from cyclebook.work.amount import Work


def least_work(
    tool: str | None, kernel: str | None, workload: str | None, config: str | None, params: str | None
) -> Work:
    """Sure lower bounds on a launch's arithmetic and memory traffic, from the columns of `measurements`."""
    loops = ansor.tiled_loops(config or "") if tool == "ansor" else None
    return _least_work(tool, kernel or "", workload or "{}", loops)


@lru_cache(maxsize=4096)
def _least_work(tool: str | None, kernel: str, workload: str, loops: ansor.Loops | None) -> Work:
    try:
        problem = msgspec.json.decode(workload, type=dict[str, Any])
        if tool == "ansor":
            work = ansor.least_work(kernel, problem.get("args", []), loops)
        elif tool == "autotvm":
            work = autotvm.least_work(kernel, problem.get("args", []))
        elif tool == "ipu-stack":
            work = ipu.least_work(kernel, problem)
        else:
            work = mixbench.least_work(kernel, problem)
        return Work(*(float(amount) if amount else None for amount in work))
    except (msgspec.DecodeError, OverflowError, RecursionError):
        return Work()


def least_work_of(rows: pa.Table) -> tuple[pa.Array, pa.Array]:
    """The least FLOP and the least bytes, row for row, and null where nothing is sure."""
    # Only an Ansor schedule says anything about the work. Other tools' configurations need not be told apart.
    schedules = pc.if_else(pc.equal(rows["tool"], "ansor"), rows["config"], None)
    keyed = with_columns(rows.select(["tool", "kernel", "workload"]), {"config": schedules})
    keys, codes = distinct(keyed, keyed.column_names)
    works = [least_work(**key, params=None) for key in keys]
    return (
        pa.array([work.flop for work in works], pa.float64()).take(codes),
        pa.array([work.bytes for work in works], pa.float64()).take(codes),
    )
