"""Simulated ipu-stack logs: the cycle counts of tile kernels, and a sweep of one MLP's layouts."""

import hashlib
import json
import math
from collections.abc import Iterator
from random import Random
from typing import Any

_TILES = 1472
_MLP_ROWS, _MLP_WIDTH, _MLP_HIDDEN = 729, 1152, 4304


def _kernels() -> Iterator[tuple[str, dict[str, object], float]]:
    for size in (64, 192, 512, 1280, 2048, 3584, 6144, 9216, 14336, 20480):
        yield "copy_u64", {"bytes": size, "pattern": "Contiguous"}, 270 + size / 4
        spec = f"FillZero {{ offset: 0, bytes: {size}, padding_only: false }}"
        yield "fill_zero_u64", {"kernelSpec": spec, "outputElements": size // 2}, 210 + size / 8
        elements = {"input0Elements": size // 2, "outputElements": size // 2}
        yield "gelu_tanh_approx_f16", elements | {"kernelSpec": "Gelu"}, 330 + 2.7 * size
        for partials in (2, 4, 8):
            spec = f"ReductionSum {{ partials: {partials} }}"
            yield "reduce_sum_f16", elements | {"kernelSpec": spec}, 260 + size * (1 + partials) / 15
    for inner in (96, 256, 640):
        for columns in (16, 48, 80):
            for rows in (24, 60, 112):
                name = f"gemm_f16_init_large_rows_interleaved_k{inner}_c{columns}_r{rows - 2}_r{rows}"
                dimensions = {
                    "input0Elements": rows * inner,
                    "input1Elements": inner * columns,
                    "kernelSpec": "Gemm { multiply: F16, accumulate: F16, mode: Initialize, "
                    f"weights: Interleaved, inner_block: {inner}, output_columns: {columns} }}",
                    "outputElements": rows * columns,
                }
                yield name, dimensions, 320 + inner * columns / 256 * (4.2 * rows + 150)


def kernel_measurements(random: Random, build: str) -> str:
    # A tile is deterministic, and its six threads take turns: no noise, and counts are multiples of 6.
    quantiles = ("minimumCycles", "medianCycles", "p95Cycles", "maximumCycles")
    measurements = [
        {
            "key": {
                "kernel": f"ipu_stack_{name}",
                "dimensions": {key: str(value) for key, value in sorted(dimensions.items())},
            },
            "samples": random.randrange(8, 400),
            **dict.fromkeys(quantiles, 6 * math.ceil(cycles / 6)),
        }
        for name, dimensions, cycles in _kernels()
    ]
    header = {
        "schemaVersion": 1,
        "target": "ipu21",
        "buildId": hashlib.sha256(build.encode()).hexdigest(),
        "clockHz": 1_500_000_000,
    }
    return json.dumps(header | {"measurements": measurements}, indent=2) + "\n"


def layout_sweep(random: Random) -> str:
    return json.dumps([_case(f"layout-{number:02}", random) for number in range(24)], indent=2) + "\n"


def _layout(outputs: int, random: Random) -> dict[str, Any]:
    columns, inner_parts = random.choice((32, 48, 64, 96)), random.choice((2, 3, 4, 6))
    column_parts = math.ceil(outputs / columns)
    return {
        "r": max(1, int(_TILES * random.uniform(0.6, 1)) // (column_parts * inner_parts)),
        "c": column_parts,
        "k": inner_parts,
        "columns": columns,
        "memory": random.choice(("interleaved", "standard")),
        "orientation": "normal",
        "distributed": True,
        "reduction": "complete",
        "local": "direct",
    }


def _cycles(layout: dict[str, Any], inner: int) -> tuple[float, float]:
    """One tile's arithmetic and exchange."""
    rows, depth, columns = _MLP_ROWS / layout["r"], inner / layout["k"], layout["columns"]
    flop_per_cycle = 104 if layout["memory"] == "interleaved" else 88
    return 2 * rows * depth * columns / flop_per_cycle, (rows * depth + depth * columns + rows * columns) / 2


def _case(name: str, random: Random) -> dict[str, Any]:
    up, down = _layout(_MLP_HIDDEN, random), _layout(_MLP_WIDTH, random)
    arithmetic, exchange = map(sum, zip(_cycles(up, _MLP_WIDTH), _cycles(down, _MLP_HIDDEN), strict=True))
    constraint = "{0}:{r}x{c}x{k}:{k}x1:{columns}:{memory}:{orientation}:{reduction}:{local}"
    estimated = round(arithmetic * random.uniform(1.1, 1.25))
    case = {
        "name": name,
        "constraints": [constraint.format(0, **up), constraint.format(2, **down)],
        "up": up,
        "down": down,
        "seconds": random.uniform(20, 70),
        "compact_cycles": round(arithmetic * random.uniform(1.2, 1.5) + 2 * exchange),
        "compact_exchange": round(2 * exchange),
        "expanded_cycles": estimated + round(1.4 * exchange),
        "expanded_exchange": round(1.4 * exchange),
    }
    if random.random() < 0.12:
        return case | {"status": 1, "hardware_pass": False}
    cycles = round((arithmetic + exchange) * random.uniform(1.0, 1.03))
    return case | {
        "status": 0,
        "cycles": cycles + random.randrange(200, 3000),
        "minimumTileCycles": round(0.9 * cycles),
        "maximumAbsoluteError": 0.0078,
        "hardware_pass": True,
        "scheduled_exchange": round(exchange),
        "exchange_after_arrival": round(1.04 * exchange),
        "refined_cycles": estimated + round(exchange),
        "renderer_cycles": cycles,
    }
