"""Commands that run the pipeline. Only these reach up to Dagster."""

import os
import sys
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from cyclebook.cli.options import DeviceOption, InboxArgument, StoreOption
from cyclebook.cli.output import progress
from cyclebook.errors import SettingsError

if TYPE_CHECKING:
    from cyclebook.settings import Settings
    from cyclebook.store import Store

_DAY = {"formats": ["%Y-%m-%d"], "metavar": "DAY"}


def run(
    inbox: InboxArgument = None,
    store: StoreOption = None,
    device: DeviceOption = None,
    first: Annotated[datetime | None, typer.Option("--from", help="Rebuild from this day.", **_DAY)] = None,
    last: Annotated[datetime | None, typer.Option("--to", help="Rebuild up to this day.", **_DAY)] = None,
) -> None:
    """Collect new logs, rebuild every stale day (or a range of days), then fit and publish."""
    from cyclebook.settings import load_settings

    settings = load_settings(inbox=inbox, store=store)
    span = _span(first, last, settings.time_zone) if first or last else None
    if span and not inbox:
        settings.inbox = None  # A backfill works from the store, unless an inbox is named outright.
    if device and not settings.inbox:
        raise SettingsError("--device names the files that this run collects, so it needs an inbox")
    run_night(settings, device, span)


def demo(
    store: Annotated[
        str, typer.Option(metavar="PATH_OR_URL", help="Where the demo's store goes.")
    ] = "cyclebook-demo",
) -> None:
    """Simulate some weeks of a benchmark farm, run the pipeline on it, and say where the report is."""
    from cyclebook.collection.catalogue import sightings
    from cyclebook.demo import simulate_farm
    from cyclebook.settings import load_settings
    from cyclebook.store import Store

    settings = load_settings(store=store)
    opened = Store(settings.store, create=True)
    if (not opened.objects.exists("simulated")) and sightings(opened).read():
        raise SettingsError(
            f"the store at {opened.location} holds real logs: give the demo a --store of its own"
        )
    opened.objects.create("simulated", datetime.now(ZoneInfo(settings.time_zone)).date().isoformat().encode())
    progress("Simulating a farm. None of these timings comes from real hardware.")
    with TemporaryDirectory(prefix="cyclebook-") as inbox:
        # The same farm again on a later day, not a second one on top of it.
        simulate_farm(Path(inbox), date.fromisoformat((opened.objects.get("simulated") or b"").decode()))
        run_night(settings.model_copy(update={"inbox": inbox, "webhook_url": None}))


def ui(
    inbox: InboxArgument = None,
    store: StoreOption = None,
    host: Annotated[str, typer.Option(help="The UI has no login: leave it on loopback.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port to serve on.")] = 3000,
) -> None:
    """Start the Dagster UI and daemon, on the same store and run history as `run`."""
    from cyclebook.pipelines.home import dagster_home
    from cyclebook.settings import load_settings

    settings = load_settings(inbox=inbox, store=store)
    home = dagster_home(_checked_store(settings, create=True))
    workspace = home / "cyclebook-workspace.yaml"
    module = "{module_name: cyclebook.pipelines.definitions, location_name: cyclebook}"
    workspace.write_text(f"load_from: [python_module: {module}]\n")
    progress(f"Starting the Dagster UI at http://{host}:{port}. Stop it with Ctrl-C.")
    command = [
        "-m",
        "dagster",
        "dev",
        "-w",
        str(workspace),
        "-h",
        host,
        "-p",
        str(port),
        "--log-level",
        "warning",
    ]
    environment = os.environ | settings.as_environment() | {"DAGSTER_HOME": str(home)}
    # Dagster would point to `dg dev`, which needs a project layout that an installed package lacks.
    environment.setdefault("PYTHONWARNINGS", "ignore:Function `dev_command`")
    os.execve(sys.executable, [sys.executable, *command], environment)


def run_night(settings: "Settings", device: str | None = None, span: tuple[date, date] | None = None) -> None:
    store = _checked_store(settings, create=bool(settings.inbox))

    import dagster as dg

    from cyclebook.cli.summary import print_summary
    from cyclebook.pipelines.assembly import build_definitions
    from cyclebook.pipelines.home import dagster_home
    from cyclebook.pipelines.night import Night

    with dg.DagsterInstance.from_config(str(dagster_home(store))) as instance:
        night = Night(build_definitions(settings), instance, progress)
        try:
            if settings.inbox:
                night.collect(device)
            night.build(span)
        except Exception as error:
            # Run from cron, this is the nightly run, and no daemon is watching it.
            night.resources["webhook"].announce_failure(
                settings.store, f"{datetime.now():%Y%m%d-%H%M%S}", str(error)
            )
            raise
    print_summary(night.outcome, store, device)


def _checked_store(settings: "Settings", create: bool) -> "Store":
    """Finds a wrong inbox or device file before a store is made or Dagster is loaded."""
    from cyclebook.collection.inbox import open_inbox
    from cyclebook.devices.catalogue import load_catalogue
    from cyclebook.store import Store

    load_catalogue(settings.devices)
    if settings.inbox:
        open_inbox(settings.inbox)
    return Store(settings.store, create=create)


def _span(first: datetime | None, last: datetime | None, zone: str) -> tuple[date, date]:
    from cyclebook.planning.days import FIRST_DAY

    today = datetime.now(ZoneInfo(zone)).date()
    start, end = first.date() if first else FIRST_DAY, last.date() if last else today
    if start > end:
        raise SettingsError(f"--from {start} is after --to {end}")
    if end < FIRST_DAY or start > today:
        raise SettingsError(f"{start} to {end} is outside the days that are kept, {FIRST_DAY} to {today}")
    return max(start, FIRST_DAY), min(end, today)
