"""Features from ipu-stack's kernel names, layouts and access patterns."""

import re
from math import ceil
from typing import Any

# A tile runs six worker threads in turn, and a call ends when the busiest of them does.
_WORKERS = 6
_GEMM_SIZES = re.compile(r"_k(\d+)_c(\d+)_r(\d+)_r(\d+)$")


def sizes_in_name(kernel: str) -> dict[str, float]:
    """A GEMM's padded sizes. Its name holds two row counts, and says which of them applies."""
    if not (sizes := _GEMM_SIZES.search(kernel)):
        return {}
    inner, columns, small_rows, large_rows = map(int, sizes.groups())
    rows = small_rows if "_small_rows" in kernel else large_rows
    return {
        "padded.inner": inner,
        "padded.columns": columns,
        "padded.rows": rows,
        "padded.weights": inner * columns,
        "padded.outputs": rows * columns,
        "padded.multiplies": rows * inner * columns,
    }


def partitions(config: dict[str, Any]) -> dict[str, float]:
    """The tiles that each GEMM of a layout is spread over."""
    return {
        f"{name}.tiles": float(gemm["r"]) * gemm["c"] * gemm["k"]
        for name, gemm in config.items()
        if isinstance(gemm, dict) and gemm.keys() >= {"r", "c", "k"}
    }


def busiest_worker(workload: dict[str, Any]) -> dict[str, float]:
    """One worker's share of an access pattern whose rows are dealt out whole."""
    pattern = workload.get("pattern", {})
    if not isinstance(pattern, dict) or not pattern.keys() >= {"rows", "row_bytes"}:
        return {}
    rows = ceil(pattern["rows"] / _WORKERS)
    return {"busiest_worker.rows": rows, "busiest_worker.bytes": rows * pattern["row_bytes"]}
