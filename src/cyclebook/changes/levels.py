"""Runs the detector over a store, and keeps each series' steps and its time as it is now."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from cyclebook.changes.detection import LEAST_RUNS, SCHEMA, detect_changes
from cyclebook.store import Store
from cyclebook.store.scripts import script
from cyclebook.tables import RUN_SUMMARIES, SERIES_LEVELS, SERIES_STEPS
from cyclebook.tables.columns import with_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Long enough for a daemon that was down over a holiday. What older runs confirm is history, not news.
ALERT_DAYS = 7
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


_STEPS = """
create temp table series_steps as
select *,
    exists (from last_night where {confirms}) as was_known, exists (from long_ago where {confirms}) as is_old
from tonight
""".format(confirms="status = 'confirmed' and series_id = tonight.series_id and abs(run - tonight.run) <= 2")

_CURRENT_TIMES = """
create temp view current_times as
select * rename (last_day as day, level_s as seconds, level_cycles as cycles) from series_levels
"""


class Levels(NamedTuple):
    series: pa.Table
    steps: pa.Table


def store_levels(store: Store, today: date, smallest_effect: float) -> Levels:
    """Writes `series_levels` and `series_steps`. Call it with the store's lock held."""
    with store.objects.explained(), store.connect(tables=(), loaded=(RUN_SUMMARIES,)) as connection:
        find_levels(connection, today, smallest_effect)
        levels = Levels(
            *(connection.table(name).to_arrow_table() for name in ("series_levels", "series_steps"))
        )
    store.tables.replace(SERIES_STEPS, [levels.steps])
    store.tables.replace(SERIES_LEVELS, [levels.series])
    return levels


def open_levels(connection: "DuckDBPyConnection") -> None:
    """Makes `points` (each series' timed runs, from 0), `judged` and `current_times`.

    The connection must have `run_summaries` and `series_levels`.
    """
    connection.execute(_POINTS)
    connection.execute(_CURRENT_TIMES)


def find_levels(connection: "DuckDBPyConnection", today: date, smallest_effect: float) -> None:
    """As `open_levels`, but worked out from `run_summaries` alone."""
    connection.execute(_POINTS)
    _detect_into(connection, "tonight", "from points", smallest_effect)
    # Replaying the detector on less history tells new from known with no memory of earlier runs.
    changed = "from points semi join tonight using (series_id)"
    for table, earlier in {
        "last_night": "qualify day < max(day) over (partition by series_id)",
        "long_ago": f"where day < '{today - timedelta(ALERT_DAYS)}'",
    }.items():
        _detect_into(connection, table, f"{changed} {earlier}", smallest_effect)
    connection.execute(_STEPS)
    connection.execute(script(__package__, "series_levels"))
    connection.execute(_CURRENT_TIMES)


def _detect_into(connection: "DuckDBPyConnection", table: str, points: str, smallest_effect: float) -> None:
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
