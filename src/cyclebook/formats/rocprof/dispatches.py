"""The columns of a kernel dispatch, under every name that rocprof's versions have given them."""

import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.formats.interface import Facts
from cyclebook.formats.launches import UNTIMED, Size, kernel_columns, launch_columns
from cyclebook.formats.text.delimited import Cells
from cyclebook.tables.columns import distinct, spread
from cyclebook.tables.declaration import TEXT

TOOL = "rocprof"
UNNAMED_DEVICE = "unnamed AMD GPU"

_BARRIER = "<barrier packet>"
_RESOURCES = {
    "registers": "vgpr|archvgpr|vgprcount",
    "accumulator_registers": "accumvgpr|accumvgprcount",
    "scalar_registers": "sgpr|sgprcount",
    "shared_bytes": "lds|ldsperworkgroup|ldsblocksize|groupsegmentsize",
    "scratch_bytes": "scr|scratchperworkitem|scratchsize|privatesegmentsize",
    "wave_size": "wavesize",
}
_INTEGERS = {
    "index": "index|dispatchid",
    "gpu": "gpuid",
    "grid": "grd|gridsize",
    "block": "wgr|workgroupsize",
    **{f"grid_{axis}": f"gridsize{axis}" for axis in "xyz"},
    **{f"block_{axis}": f"workgroupsize{axis}" for axis in "xyz"},
    "begin": "beginns|starttimestamp",
    "end": "endns|endtimestamp",
    "duration": "durationns",
    **_RESOURCES,
}
INTEGERS = tuple(_INTEGERS)
COLUMNS = {"kernel": "kernelname", "agent": "agentid", "counter": "countername", **_INTEGERS}


def dispatch_columns(cells: Cells) -> dict[str, pa.Array]:
    """What ran, where and for how long."""
    if "index" in cells.header:
        # A row of totals has no dispatch number.
        cells.integers("index")
        cells.require("index")
    cells.require("kernel")
    resources = {name: cells.integers(name) for name in _RESOURCES if name in cells.header}
    return {
        **_times(cells),
        **kernel_columns(cells.encoded("kernel")),
        **launch_columns(_size(cells, "grid"), _size(cells, "block"), resources),
        "device_index": _device_index(cells),
    }


def without_barriers(rows: pa.Table, facts: Facts) -> pa.Table:
    barriers = pc.equal(rows["kernel"], _BARRIER).fill_null(False)
    if not pc.any(barriers).as_py():
        return rows
    facts.note("barrier packets are not kernels, and were left out")
    return rows.filter(pc.invert(barriers))


def _size(cells: Cells, name: str) -> Size:
    if f"{name}_x" in cells.header:
        return tuple(cells.integers(f"{name}_{axis}") for axis in "xyz")
    return (cells.integers(name),)


def _device_index(cells: Cells) -> pa.Array:
    if "agent" not in cells.header:
        keys, codes = distinct(pa.table({"gpu": cells.integers("gpu")}), ["gpu"])
        return spread([None if key["gpu"] is None else str(key["gpu"]) for key in keys], TEXT, codes)
    # `Agent 2` is the bare `2` of older files. `GPU 2` counts only GPUs, so it stays as it is.
    return pc.replace_substring_regex(cells.text("agent"), "^Agent ", "")


def _times(cells: Cells) -> dict[str, pa.Array]:
    if "begin" in cells.header and "end" in cells.header:
        cells.require("begin", "end")
        start, nanoseconds = cells.interval("begin", "end")
        if "duration" in cells.header:
            disagreement = pc.abs(pc.subtract(nanoseconds, cells.numbers("duration")))
            end, begin = cells.header.spelling("end"), cells.header.spelling("begin")
            cells.reject(pc.greater(disagreement, 1), f"DurationNs is not {end} less {begin}")
        return {"start_ns": start, "duration_s": pc.divide(nanoseconds, 1e9)}
    if "duration" in cells.header:
        cells.require("duration")
        return {"duration_s": pc.divide(cells.numbers("duration"), 1e9)}
    if "begin" in cells.header or "end" in cells.header:
        cells.reject(pa.repeat(True, len(cells)), "the header has only one of the start and end times")
    return {"status": pa.repeat("malformed", len(cells)), "failure": pa.repeat(UNTIMED, len(cells))}
