"""Finds each series' steps and its time as it is now, and keeps them in the store."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from cyclebook.changes.detection import LEAST_RUNS
from cyclebook.changes.policy import Policy
from cyclebook.changes.steps import Points, find_steps
from cyclebook.formats.registry import adaptive_tools
from cyclebook.store import Store
from cyclebook.store.scripts import script
from cyclebook.tables import RUN_SUMMARIES, SERIES_LEVELS, SERIES_STEPS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Long enough for a daemon that was down over a holiday. What older runs confirm is history, not news.
ALERT_DAYS = 7

_JUDGED = """
select series, any_value(device) as device, any_value(tool) as tool, any_value(kernel) as kernel,
    min(family) as family
from judged join run_summaries using (series_id) group by series order by series
"""

_JUDGED_POINTS = """
select series::integer, turn::integer, run::integer, median_s,
    day < max(day) over (partition by series), day < ?
from points join judged using (series_id)
"""

_FOUND = """
create temp table series_steps as
select series_id, steps.* exclude (series) from steps join judged using (series);
create temp table verdicts as select series_id, detectable, is_muted from of_series join judged using (series)
"""

_CURRENT_TIMES = """
create temp view current_times as
select * rename (last_day as day, level_s as seconds, level_cycles as cycles) from series_levels
"""


class Levels(NamedTuple):
    series: pa.Table
    steps: pa.Table


def store_levels(store: Store, today: date, policy: Policy) -> Levels:
    """Writes `series_levels` and `series_steps`. Call it with the store's lock held."""
    with store.objects.explained(), store.connect(tables=(), loaded=(RUN_SUMMARIES,)) as connection:
        find_levels(connection, today, policy)
        levels = Levels(
            *(connection.table(name).to_arrow_table() for name in ("series_levels", "series_steps"))
        )
    store.tables.replace(SERIES_STEPS, [levels.steps])
    store.tables.replace(SERIES_LEVELS, [levels.series])
    return levels


def open_levels(connection: "DuckDBPyConnection", policy: Policy) -> None:
    """Makes `current_times`, and what `history.sql` does. It needs `run_summaries` and `series_levels`."""
    open_history(connection, policy)
    connection.execute(_CURRENT_TIMES)


def find_levels(connection: "DuckDBPyConnection", today: date, policy: Policy) -> None:
    """As `open_levels`, but worked out from `run_summaries` alone."""
    open_history(connection, policy)
    judged = connection.sql(_JUDGED).to_arrow_table().to_pylist()
    columns = connection.sql(_JUDGED_POINTS, params=[today - timedelta(ALERT_DAYS)]).to_arrow_table().columns
    points = Points(*(column.to_numpy() for column in columns))
    steps, detectable = find_steps(points, np.array(list(map(policy.threshold, judged)), float))
    of_series = {
        "series": np.arange(len(judged)),
        "detectable": pa.array(detectable, from_pandas=True),
        "is_muted": pa.array(map(policy.is_muted, judged), pa.bool_()),
    }
    connection.register("steps", steps)
    connection.register("of_series", pa.table(of_series))
    connection.execute(_FOUND)
    connection.execute(script(__package__, "series_levels"))
    connection.execute(_CURRENT_TIMES)


def open_history(connection: "DuckDBPyConnection", policy: Policy) -> None:
    """Runs `history.sql`. It needs `run_summaries`."""
    connection.execute("set variable branches = ?::text[]", [list(policy.branches)])
    connection.execute("set variable adaptive_tools = ?::text[]", [adaptive_tools()])
    connection.execute("set variable least_runs = ?", [LEAST_RUNS])
    connection.execute(script(__package__, "history"))
