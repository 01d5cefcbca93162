"""Nsight Systems' totals for each kernel, `cuda_gpu_kern_sum` and `cuda_gpu_kern_gb_sum`, as CSV."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.formats.interface import Format, Source
from cyclebook.formats.launches import Size, launch_columns
from cyclebook.formats.nsight import launch_tables
from cyclebook.formats.text.delimited import Cells, Layout, find_header, read_delimited

_LAYOUT = Layout(
    columns={
        "calls": "instances",
        "total": f"totaltime{launch_tables.TIME_UNIT}",
        "min": f"min(?:imum)?{launch_tables.TIME_UNIT}",
        "max": f"max(?:imum)?{launch_tables.TIME_UNIT}",
        "grid": "gridxyz",
        "block": "blockxyz",
        "name": "name",
        # The summaries of NVTX ranges, MPI calls and mixed operations count instances too.
        "foreign": "range|style|source|category|operation",
    },
    required=("calls", "total", "name"),
    accepts=lambda header: "foreign" not in header,
    other_table=launch_tables.NSYS_REPORT_HEADER,
)
_SHAPE = r"^(?P<x>[0-9]{1,10}) +(?P<y>[0-9]{1,10}) +(?P<z>[0-9]{1,10})$"


def _parse(source: Source) -> Iterator[pa.Table]:
    for cells in read_delimited(source, _LAYOUT):
        columns = launch_tables.summarised_kernels(cells, launch_tables.unit_in_name)
        if "grid" in cells.header and "block" in cells.header:
            columns |= launch_columns(_size(cells, "grid"), _size(cells, "block"), {}, grid_in_blocks=True)
        yield cells.records(columns)


def _size(cells: Cells, column: str) -> Size:
    sides = pc.extract_regex(cells.text(column), _SHAPE)
    cells.reject(pc.is_null(sides), f"{cells.header.spelling(column)} is not three whole numbers")
    return tuple(side.cast(pa.int64()) for side in sides.flatten())


FORMAT = Format(
    name="nsys_kernel_summary",
    version=1,
    tool="nsys",
    kind="summary",
    description="Nsight Systems kernel summary, with or without grid and block. It names no device. "
    "API, NVTX and memory summaries are not read",
    made_by="nsys stats --report cuda_gpu_kern_sum --format csv --output . report.nsys-rep",
    recognises=lambda source: find_header(source, _LAYOUT) is not None,
    parse=_parse,
    unnamed_device=launch_tables.UNNAMED_DEVICE,
)
