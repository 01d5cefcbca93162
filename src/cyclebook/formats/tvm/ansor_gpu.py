"""What an Ansor schedule asks of a GPU, in terms that mean the same for every workload.

A spatial loop is split into blocks, virtual threads, threads and two inner levels; a reduction into an
outer loop, which refills shared memory, and two inner levels. The log does not say which loops index
which operand. So the tile is read as a matrix product whose columns are the loop over output channels.
"""

from itertools import pairwise
from math import ceil, gcd, prod
from typing import Any, NamedTuple

_WARP = 32
_VECTORISE = 2
# What a typical multiprocessor holds at once, and the registers that a thread needs for addresses.
_THREADS, _BLOCKS, _REGISTERS, _SHARED_ELEMENTS = 2048, 32, 65_536, 24_576
_ADDRESS_REGISTERS = 24


class _Loop(NamedTuple):
    extent: int
    factors: list[int]


def resources(config: dict[str, Any]) -> dict[str, float]:
    steps = config.get("steps", [])
    splits = [_Loop(s[3] or 1, [factor or 1 for factor in s[4]]) for s in steps if s[0] == "SP"]
    spatial = [loop for loop in splits if len(loop.factors) == 4]
    reductions = [loop for loop in splits if len(loop.factors) == 2]
    if not spatial or not reductions:
        return {}
    virtual, threads, outer, inner = map(prod, zip(*(loop.factors for loop in spatial), strict=True))
    depth = prod(prod(loop.factors) for loop in reductions)
    outputs = virtual * outer * inner
    channels = _channels(spatial)
    columns, own_columns = prod(channels.factors), prod(channels.factors) // channels.factors[1]
    rows, own_rows = outputs * threads // columns, outputs // own_columns
    shared = (rows + columns) * depth
    blocks = prod(loop.extent for loop in spatial) / (outputs * threads)
    last = spatial[-1].factors
    limit = max([int(s[3].partition("$")[2] or 0) for s in steps if s[0] == "PR"], default=0)
    registers = outputs + own_rows + own_columns + _ADDRESS_REGISTERS
    resident = max(
        1, min(_BLOCKS, _THREADS // threads, _REGISTERS // (registers * threads), _SHARED_ELEMENTS // shared)
    )
    features = {
        "resident_blocks": resident,
        "resident_threads": resident * threads,
        "resident_outputs": resident * threads * outputs,
        "column_bank_stride": gcd(prod(channels.factors[2:]) * depth, _WARP),
        "column_alignment": gcd(prod(channels.factors[2:]), 4),
        "last_loop.alignment": gcd(last[2] * last[3], 4),
        "warps": ceil(threads / _WARP),
        "lanes_used": threads / (_WARP * ceil(threads / _WARP)),
        "lanes_used_of_64": threads / (2 * _WARP * ceil(threads / (2 * _WARP))),
        "all_threads": blocks * threads,
        "outputs_a_thread": outputs,
        "registers_a_thread": registers,
        "registers_a_block": registers * threads,
        "register_reuse": outputs / (own_rows + own_columns),
        "rows_a_thread": own_rows,
        "columns_a_thread": own_columns,
        "rows": rows,
        "columns": columns,
        "column_threads": channels.factors[1],
        "row_threads": threads / channels.factors[1],
        "adjacent_columns": prod(channels.factors[2:]),
        "shared_elements": shared,
        "shared_a_thread": shared / threads,
        "shared_reuse": rows * columns / (rows + columns),
        "row_loads_a_thread": rows * depth / threads,
        "column_loads_a_thread": columns * depth / threads,
        "work_between_barriers": outputs * depth,
        "unrolled_share": min(1, max(limit, 1) / (outer * inner * depth)),
        "unrolled_share_of_all": min(1, max(limit, 1) / (outputs * depth)),
        "last_loop.threads": last[1],
        "last_loop.stride": last[2] * last[3],
        "last_loop.covered": prod(last) / spatial[-1].extent,
        "contiguous_outputs": _contiguous(spatial),
        "window_covered": prod(prod(loop.factors) / loop.extent for loop in reductions[1:]),
        "window": prod(loop.extent for loop in reductions[1:]),
        "depth_alignment": depth & -depth,
    }
    for index, (width, loads) in enumerate(zip(_vector_widths(steps), (columns, rows), strict=False)):
        rounds = loads * depth / (threads * width)
        features[f"fetch_{index}.vector"] = width
        features[f"fetch_{index}.rounds"] = rounds
        # A vector load needs a whole number of vectors in each run of adjacent elements.
        along_depth = (index == 0) == (channels is not spatial[-1])
        run = depth if along_depth else _contiguous(spatial) if index else columns
        features[f"fetch_{index}.run"] = run
        features[f"fetch_{index}.useful_vector"] = width if run % width == 0 and width != 3 else 1 / width
        features[f"fetch_{index}.threads_used"] = rounds / ceil(rounds)
    return {f"gpu.{name}": value for name, value in features.items()}


def _channels(spatial: list[_Loop]) -> _Loop:
    """The second loop if a square image follows it, as in NCHW; otherwise the last."""
    channels_first = len(spatial) > 3 and spatial[-1].extent == spatial[-2].extent
    return spatial[1 if channels_first else -1]


def _contiguous(spatial: list[_Loop]) -> int:
    """The longest run of adjacent elements in a block's tile."""
    run = 1
    for loop in reversed(spatial):
        run *= prod(loop.factors)
        if prod(loop.factors) < loop.extent:
            break
    return run


def _vector_widths(steps: list[list[Any]]) -> list[int]:
    """For each copy into shared memory, the last operand's first."""
    return [
        split[4][0] or 1
        for split, then in pairwise(steps)
        if split[0] == "SP" and then[0] == "AN" and then[3] == _VECTORISE
    ]
