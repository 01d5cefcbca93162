"""The roofline.csv of Omniperf and rocprofiler-compute: ceilings measured on each device."""

from collections.abc import Iterator

import pyarrow as pa

from cyclebook.formats.interface import Format, Source
from cyclebook.formats.rocprof.dispatches import TOOL
from cyclebook.formats.rocprof.hardware import sidecar_rows
from cyclebook.formats.text.delimited import Layout, find_header

_CEILINGS = {
    "memory_bytes_per_s": "hbmbw",
    **{f"{level}_bytes_per_s": f"{level}bw" for level in ("l2", "l1", "lds")},
    **{f"fp{bits}_flop_per_s": f"fp{bits}flops" for bits in (16, 32, 64)},
    **{f"matrix_fp{bits}_flop_per_s": f"mfmaf{bits}flops" for bits in (8, 16, 32, 64)},
    "matrix_bf16_flop_per_s": "mfmabf16flops",
    "matrix_int8_op_per_s": "mfmai8ops",
}
_LAYOUT = Layout(
    columns={"device": "device", **_CEILINGS},
    required=("memory_bytes_per_s", "fp32_flop_per_s", "device"),
    integers=("device",),
)
# The file is in GB/s and GFLOP/s.
_GIGA = 1e9


def _parse(source: Source) -> Iterator[pa.Table]:
    ceilings = source.facts.ceilings
    for row in sidecar_rows(source, _LAYOUT, numbers=tuple(_CEILINGS)):
        for name in _CEILINGS:
            # A row of totals has no device, and a rate that the device lacks is 0.
            if row["device"] is not None and (row[name] or 0) > 0:
                ceilings[name] = max(ceilings.get(name, 0), row[name] * _GIGA)
    yield from ()


FORMAT = Format(
    name="rocprof_roofline",
    version=1,
    tool=TOOL,
    kind="sidecar",
    description="Omniperf's roofline.csv: measured bandwidths and compute rates, the highest of its devices.",
    made_by="rocprof-compute profile -n NAME --roof-only -- PROGRAM",
    recognises=lambda source: find_header(source, _LAYOUT) is not None,
    parse=_parse,
)
