"""Collect: the only stage that reads the inbox."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import dagster as dg
from pydantic import Field

from cyclebook.assets.metadata import preview
from cyclebook.checks import asset_checks
from cyclebook.collection.collecting import collect
from cyclebook.resources import InboxResource, StoreResource

EVERY_NIGHT = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=50), warn_window=timedelta(hours=26))


class CollectConfig(dg.Config):
    device: str | None = Field(default=None, description="The device of the new logs that name none.")


@dg.asset(check_specs=asset_checks.SPECS["raw_logs"], freshness_policy=EVERY_NIGHT)
def raw_logs(config: CollectConfig, inbox: InboxResource, store: StoreResource) -> dg.MaterializeResult:
    """Every file that the inbox ever held, kept once by its SHA-256, with a catalogue of sightings."""
    found = collect(inbox.open(), store.open(), config.device, ZoneInfo(store.time_zone))
    return dg.MaterializeResult(
        metadata={
            "files_in_inbox": found.listed,
            "new_files": len(found.new),
            "new_bytes": sum(file.size for file in found.new),
            "preview": preview(
                {"path": file.path, "bytes": file.size, "problem": file.problem} for file in found.new
            ),
        },
        check_results=[asset_checks.logs_arrived(found.last_arrival)],
    )
