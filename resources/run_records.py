"""Adds to Dagster's record of a run what it leaves out, and corrects what it gets wrong."""

import dagster as dg
import psutil
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from sqlalchemy import func, select

from cyclebook.store.lock import this_host

_PROCESS = ".cyclebook/process"


def note_process(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    process = psutil.Process()
    instance.add_run_tags(run.run_id, {_PROCESS: f"{this_host()} {process.pid} {process.create_time()}"})


def has_died(run: dg.DagsterRun) -> bool | None:
    """Whether the run's process is gone. None if that cannot be seen from this host."""
    host, pid, started = run.tags.get(_PROCESS, "  ").rsplit(" ", 2)
    if host != this_host():
        return None
    try:
        process = psutil.Process(int(pid))
        # After a reboot the number is another process's. A step of the clock moves start times a little.
        return process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - float(started)) > 30
    except psutil.NoSuchProcess:
        return True


def merge_planned_checks(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Leaves one row for each check of a run over days, for its result to fill.

    Dagster plans a row for each day even for a check that has no partitions. No result ever fills those, and
    the UI lists each as "Skipped". There is no public way to withdraw them.
    """
    events, checks = instance.event_log_storage, AssetCheckExecutionsTable
    if not (run.is_partitioned and isinstance(events, SqlEventLogStorage)):
        return
    planned = (checks.c.run_id == run.run_id) & checks.c.partition.is_not(None)
    with events.index_transaction() as connection:
        first_day = connection.scalar(select(func.min(checks.c.partition)).where(planned))
        connection.execute(checks.delete().where(planned & (checks.c.partition != first_day)))
        connection.execute(checks.update().where(planned).values(partition=None))
