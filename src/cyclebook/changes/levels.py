"""Runs the detector over a store, and gives each series' time as it is now."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from cyclebook.changes.detection import LEAST_RUNS, SCHEMA, SMALLEST_EFFECT, detect_changes
from cyclebook.store.scripts import script
from cyclebook.tables.columns import with_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SERIES_AT_ONCE = 2_000

_POINTS = f"""
create temp table points as
select series_id, run_id, day, run_at, median_s,
    row_number() over (partition by series_id order by run_at, day, run_id) - 1 as run,
    count(*) over (partition by series_id) as runs
from run_summaries where median_s > 0;

create temp table judged as
select series_id, row_number() over (order by series_id) - 1 as series
from points where run = 0 and runs >= {LEAST_RUNS}
"""


def find_steps(connection: "DuckDBPyConnection", smallest_effect: float = SMALLEST_EFFECT) -> None:
    """Makes the temporary tables `points` (each series' timed runs, from 0), `judged` and `steps`."""
    connection.execute(_POINTS)
    detect_into(connection, "steps", "from points", smallest_effect)


def detect_into(connection: "DuckDBPyConnection", table: str, points: str, smallest_effect: float) -> None:
    """Makes a temporary table of the steps in `points`, a query that gives rows of the table of that name."""
    query = f"select series, run, median_s from ({points}) join judged using (series_id) order by series"
    series, run, seconds = (column.to_numpy() for column in connection.sql(query).to_arrow_table().columns)
    present, place = np.unique(series, return_inverse=True)
    found = [SCHEMA.empty_table()]
    for first in range(0, len(present), _SERIES_AT_ONCE):
        part = slice(*np.searchsorted(place, [first, first + _SERIES_AT_ONCE]))
        history = np.full((run[part].max() + 1, place[part].max() + 1 - first), np.nan)
        history[run[part], place[part] - first] = seconds[part]
        changes = detect_changes(history, smallest_effect=smallest_effect)
        found.append(with_columns(changes, {"series": present[changes["series"].to_numpy() + first]}))
    connection.register("detected", pa.concat_tables(found))
    connection.execute(
        f"create temp table {table} as select series_id, run, ratio, status "
        "from detected join judged using (series) where run is not null"
    )


def find_current_times(connection: "DuckDBPyConnection") -> None:
    """Makes the temporary table `current_times`, after `find_steps`."""
    connection.execute(script(__package__, "current_times"))
