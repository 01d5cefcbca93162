"""A few numbers from a log's records, by which two views of one run find each other."""

import re
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cyclebook.formats.launches import UNTIMED
from cyclebook.tables.columns import distinct
from cyclebook.tables.hashing import fingerprint

_THREADS = re.compile(r'"threads":(\d+)')


class Signature(msgspec.Struct, frozen=True):
    """The hashes do not depend on the order of records, which differs between views."""

    launches: int
    untimed: int
    total_s: float
    # Which kernels ran at which sizes, and the same with how often.
    kernels: int
    kernel_counts: int = msgspec.field(name="census")
    durations: int
    # Of starts and durations together. 0 for a log with no clock.
    clock: int
    # Of the names in `metrics`. Empty for a log with none.
    counters: str
    # The first and the last `start_ns`.
    span_ns: tuple[int, int] | None


def launch_identities(rows: pa.Table) -> tuple[list[int], NDArray[np.intp]]:
    """A hash for each distinct launch, from what every view knows of it, and for each row which it is."""
    keys, codes = distinct(rows, ["kernel", "workload"])
    return [
        int(fingerprint(key["kernel"], _THREADS.findall(key["workload"]))[:15], 16) for key in keys
    ], codes


class SignatureBuilder:
    """Adds up a `Signature` batch by batch."""

    def __init__(self) -> None:
        self._sums = dict.fromkeys(("launches", "untimed", "kernel_counts", "durations", "clock"), 0)
        self._total_s = 0.0
        self._kernels: set[int] = set()
        self._counters: set[str] = set()
        self._starts: list[int] = []

    def add(self, rows: pa.Table) -> None:
        rows = rows.select(
            ["kernel", "workload", "failure", "duration_s", "samples", "start_ns", "measured_at", "metrics"]
        )
        untimed = np.asarray(pc.equal(rows["failure"], UNTIMED).fill_null(False))
        seconds = rows["duration_s"].to_numpy()
        timed = np.abs(seconds) < 1e9
        samples = rows["samples"].fill_null(1).to_numpy()[timed]
        identities, codes = launch_identities(rows)
        launched = np.array(identities, np.int64)[codes[timed | untimed]]
        durations = _hashed(np.rint(seconds[timed] * 1e9).astype(np.int64))
        starts = pc.coalesce(rows["start_ns"], rows["measured_at"].cast(pa.int64())).filter(timed)

        self._total_s += float(seconds[timed] @ samples)
        self._kernels.update(np.unique(launched).tolist())
        self._sums["launches"] += int(samples.sum())
        self._sums["untimed"] += int(untimed.sum())
        self._sums["kernel_counts"] += int(_hashed(launched).sum())
        self._sums["durations"] += int(durations.sum())
        if not starts.null_count:
            self._sums["clock"] += int(_hashed(starts.to_numpy().view(np.uint64) ^ durations).sum())
        self._starts += filter(None, pc.min_max(rows["start_ns"]).as_py().values())
        for chunk in rows["metrics"].chunks:
            self._counters.update(pc.unique(chunk.keys).to_pylist())

    def build(self) -> Signature:
        return Signature(
            **{name: total % 2**63 for name, total in self._sums.items()},
            total_s=self._total_s,
            kernels=sum(self._kernels) % 2**63,
            counters=fingerprint(sorted(self._counters)) if self._counters else "",
            span_ns=(min(self._starts), max(self._starts)) if self._starts else None,
        )


def _hashed(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Spreads the bits, so that sums of different values differ."""
    from pandas.util import hash_array

    return hash_array(values, categorize=False)
