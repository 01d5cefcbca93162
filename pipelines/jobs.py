"""The three parts of a night, each of which can also be launched by itself."""

import dagster as dg

from cyclebook.stages.stages import WHOLE_HISTORY

COLLECT = dg.define_asset_job(
    "collect",
    ["raw_logs"],
    description="Copy new files from the inbox into the store.",
)
REBUILD = dg.define_asset_job(
    "rebuild_days",
    ["parsed_records", "measurements", "features"],
    description="Rebuild a range of days from the store. It needs no inbox.",
)
PUBLISH = dg.define_asset_job(
    "fit_and_publish",
    list(WHOLE_HISTORY),
    description="Refit the models and publish the report.",
)
