"""Times rows by another of their log's clocks, where the setting `clock` asks for one."""

import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.formats.registry import formats
from cyclebook.tables.columns import with_columns


def other_clock(format_name: str | None, clock: str) -> str | None:
    """The entry of `metrics` that holds this clock's seconds, if the format has it."""
    return formats()[format_name].clocks.get(clock) if format_name in formats() else None


def timed_by(rows: pa.Table, clock: str) -> pa.Table:
    """`rows` are of one log. A row that lacks the clock keeps its time."""
    metric = other_clock(rows["format"][0].as_py(), clock) if len(rows) else None
    if metric is None:
        return rows
    return with_columns(
        rows, {"duration_s": pc.coalesce(pc.map_lookup(rows["metrics"], metric, "first"), rows["duration_s"])}
    )
