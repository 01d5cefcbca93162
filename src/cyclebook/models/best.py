"""The fastest valid configuration for each device and workload, and the tuner's own record of it."""

from typing import TYPE_CHECKING

import pyarrow as pa

from cyclebook.errors import CyclebookError
from cyclebook.formats.registry import formats
from cyclebook.store import Store
from cyclebook.store.scripts import script
from cyclebook.tables import RECORDS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_RECORDS = """
select arg_min(measured.{column}, (duration_s, measured.position))
from best join measurements as measured using (day, run_id, device, tool, kernel, workload, config)
where status = 'ok'
group by best.series_id order by min(best.kernel), min(best.workload)
"""


def find_best(connection: "DuckDBPyConnection") -> None:
    """Makes the temporary table `best_configurations`, after `current_times`."""
    connection.execute(script(__package__, "best"))


def native_records(store: Store, best: pa.Table) -> list[str]:
    sources = best.group_by(["device", "tool"], use_threads=False).aggregate([]).to_pylist()
    if len(sources) != 1:
        # A tuner would take the fastest record for its target, whichever device that came from.
        listed = ", ".join(f"{source['device']} ({source['tool']})" for source in sources) or "none"
        raise CyclebookError(f"a tuner's log is for one --device and --tool, and these match: {listed}")
    tool = sources[0]["tool"]
    columns = {one.tool: one.native_column for one in formats().values() if one.native_column}
    if tool not in columns:
        raise CyclebookError(f"{tool} has no native records. These do: {', '.join(columns)}")
    with store.connect(best["day"].unique().to_pylist(), tables=(RECORDS,)) as connection:
        connection.register("best", best)
        return [line for (line,) in connection.sql(_RECORDS.format(column=columns[tool])).fetchall()]
