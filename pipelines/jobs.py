"""The three parts of a night, each of which can also be launched by itself."""

from typing import NamedTuple

import dagster as dg
from dagster._core.execution.backfill import PartitionBackfill

from cyclebook.stages.next_step import Step
from cyclebook.stages.staleness import WHOLE_HISTORY

_DAILY_ASSETS = {
    "parsed_records": ["parsed_records"],
    "measurements": ["measurements", "quarantine", "files"],
    "features": ["features", "run_summaries"],
}
_ASSETS = {
    "collect": ["raw_logs", "file_plan"],
    "rebuild_days": [asset for assets in _DAILY_ASSETS.values() for asset in assets],
    "fit_and_publish": list(WHOLE_HISTORY),
}

COLLECT = dg.define_asset_job(
    "collect",
    _ASSETS["collect"],
    description="Copy new files from the inbox, read them and plan the days. The sensor does the rest.",
)
REBUILD = dg.define_asset_job(
    "rebuild_days",
    _ASSETS["rebuild_days"],
    description="Rebuild a range of days from the store. It needs no inbox.",
)
PUBLISH = dg.define_asset_job(
    "fit_and_publish",
    _ASSETS["fit_and_publish"],
    description="Find changes, refit the models and publish the report.",
)
NIGHTLY = "nightly"


class Launch(NamedTuple):
    job_name: str
    asset_selection: list[dg.AssetKey]
    tags: dict[str, str]


def launch_of(step: Step) -> Launch:
    """The run that does a step."""
    job = {"plan": COLLECT, "build": REBUILD, "publish": PUBLISH}[step.kind]
    assets = [dg.AssetKey(asset) for stage in step.stages for asset in _DAILY_ASSETS.get(stage, [stage])]
    ends = zip(("start", "end"), step.days or (), strict=False)
    return Launch(job.name, assets, {f"dagster/asset_partition_range_{end}": str(day) for end, day in ends})


def is_ours(work: dg.DagsterRun | PartitionBackfill) -> bool:
    """Whether a run or backfill is of this pipeline. An instance can hold other teams' too."""
    ours = {dg.AssetKey(asset) for some in _ASSETS.values() for asset in some}
    return work.job_name in (*_ASSETS, NIGHTLY) or not ours.isdisjoint(work.asset_selection or ())
