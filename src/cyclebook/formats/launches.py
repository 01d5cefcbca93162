"""What every format of GPU launches shares, so that a launch means the same whichever tool logged it."""

from collections.abc import Mapping
from functools import lru_cache
from math import prod

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cyclebook.formats.kernel_names import family_of, without_linker_suffix
from cyclebook.formats.records import canonical_json
from cyclebook.tables.columns import distinct, spread
from cyclebook.tables.declaration import TEXT

# The whole `failure` of a launch that has counters and no time. Such a row can add to a timed run.
UNTIMED = "the log has no time columns, as when a run collects only counters"

# A size along x, y and z, or one column for their product.
Size = tuple[pa.Array, ...]


def kernel_columns(names: pa.Array) -> dict[str, pa.Array]:
    """`kernel` and `family`, worked out once for each distinct name."""
    encoded = names.dictionary_encode()
    found = [_kernel_and_family(name) for name in encoded.dictionary.to_pylist()]
    return {
        "kernel": pa.array([kernel for kernel, _ in found], TEXT).take(encoded.indices),
        "family": pa.array([family for _, family in found], TEXT).take(encoded.indices),
    }


@lru_cache(maxsize=1 << 14)
def _kernel_and_family(name: str) -> tuple[str, str]:
    kernel = without_linker_suffix(" ".join(name.split()))
    return kernel, family_of(kernel)


def launch_columns(
    grid: Size, block: Size, resources: Mapping[str, pa.Array], *, grid_in_blocks: bool = False
) -> dict[str, pa.Array]:
    """`workload`, `config` and `params`. AMD counts the grid in work-items, and NVIDIA in blocks."""
    sizes = pa.table({str(index): column for index, column in enumerate((*grid, *block))})
    keys, codes = distinct(sizes, sizes.column_names)
    shapes = [(list(key.values())[: len(grid)], list(key.values())[len(grid) :]) for key in keys]
    columns = {
        "workload": _json_column([launch_workload(*shape, grid_in_blocks) for shape in shapes], codes),
        "config": _json_column([launch_config(threads) for _, threads in shapes], codes),
    }
    if resources:
        keys, codes = distinct(pa.table(dict(resources)), list(resources))
        given = [{name: value for name, value in key.items() if value is not None} for key in keys]
        columns["params"] = _json_column(given, codes)
    return columns


def launch_workload(grid: list[int], block: list[int], grid_in_blocks: bool = False) -> dict[str, object]:
    if None in grid or (grid_in_blocks and None in block):
        return {}
    workload: dict[str, object] = {"threads": prod(grid) * (prod(block) if grid_in_blocks else 1)}
    blocks = grid
    if not grid_in_blocks:
        if len(grid) != len(block) or not all(block):
            return workload
        blocks = [-(-items // threads) for items, threads in zip(grid, block, strict=True)]
    return workload | ({"grid": blocks} if prod(blocks[1:]) > 1 else {})


def launch_config(block: list[int]) -> dict[str, object]:
    if None in block:
        return {}
    return {"block": prod(block), **({"block_shape": block} if prod(block[1:]) > 1 else {})}


def _json_column(objects: list[dict[str, object]], codes: NDArray[np.intp]) -> pa.Array:
    return spread(list(map(canonical_json, objects)), TEXT, codes)
