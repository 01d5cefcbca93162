"""ipu-stack's layout sweep: one MLP timed on a whole IPU, under many layouts of its two GEMMs."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pyarrow as pa

from cyclebook.formats.interface import Source
from cyclebook.formats.ipu.kernels import DEFAULT_TARGET, Cycles
from cyclebook.formats.ipu.tool import ipu_format
from cyclebook.formats.records import batched, canonical_json
from cyclebook.formats.text.json_document import Layout, documents, has_keys, rows_of

# The file gives neither. They are the MLP that the sweep's script builds, and the clock of its C600 card.
_MLP = {"dtype": "float16", "rows": 729, "width": 1152, "hidden": 4304}
_CLOCK_HZ = 1_500_000_000
_ASSUMED = "the file gives no clock or shapes: taken as 1.5 GHz and an MLP of 729 × 1152 × 4304"

_LAYOUT = Layout(records_under=None, record_key="name")
# The compiler knows these before the run. Any other number is taken to be a result, so that none can leak.
_ESTIMATES = (
    "compact_cycles",
    "compact_exchange",
    "expanded_cycles",
    "expanded_exchange",
    "scheduled_exchange",
    "refined_cycles",
)


class _Case(msgspec.Struct):
    up: dict[str, Any]
    down: dict[str, Any]
    hardware_pass: bool
    # The exit code of the build and run, or "timeout".
    status: float | str | None = None
    cycles: Cycles | None = None
    renderer_cycles: Cycles | None = None


def _outcome(case: _Case) -> dict[str, Any]:
    if not case.hardware_pass:
        ran = case.cycles is not None
        kind = "timeout" if case.status == "timeout" else "wrong answer" if ran else "build or run error"
        return {"status": "failed", "failure": kind}
    # `cycles` differs from it by up to a tenth, so it cannot stand in.
    if case.renderer_cycles is None:
        raise ValueError("the case passed, but has no `renderer_cycles`")
    return {"duration_s": case.renderer_cycles / _CLOCK_HZ, "cycles": case.renderer_cycles}


def _whole(fields: dict[str, Any]) -> dict[str, Any]:
    """Writes 6.0 as 6, so that the same configuration always compares equal."""
    return {name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in fields.items()}


def _row(entry: Any) -> dict[str, Any]:
    case = msgspec.convert(entry, _Case)
    numbers = {name: v for name, v in entry.items() if type(v) in (int, float) and abs(v) < 1e18}
    estimates = {name: numbers.pop(name) for name in _ESTIMATES if name in numbers}
    return {
        "device": DEFAULT_TARGET,
        "device_source": "target",
        "kernel": "mlp",
        "workload": canonical_json(_MLP),
        "config": canonical_json({"up": _whole(case.up), "down": _whole(case.down)}),
        "params": canonical_json({"clock_hz": _CLOCK_HZ, "estimates": _whole(estimates)}),
        "metrics": sorted((name, float(value)) for name, value in numbers.items()),
        "record": msgspec.json.encode(entry).decode(),
        **_outcome(case),
    }


def _parse(source: Source) -> Iterator[pa.Table]:
    source.facts.note(_ASSUMED)
    entries = (entry for document in documents(source, _LAYOUT) for entry in document.entries)
    return batched(rows_of(entries, _row))


FORMAT = ipu_format(
    name="ipu_layout_sweep",
    description="ipu-stack MLP layout sweep, whole or as one case's result.json",
    made_by="ipu-stack's scripts/mlp-layout-sweep.py",
    recognises=lambda source: has_keys(source, "constraints", "up", "down", "hardware_pass"),
    parse=_parse,
    unnamed_device=DEFAULT_TARGET,
)
