"""Summarise: a row for each series and run, and the features that models learn from."""

import dagster as dg

from cyclebook.assets.daily_tables import Results, chosen, daily_tables, write
from cyclebook.assets.metadata import ROWS, days_of, preview
from cyclebook.building.faults import feature_errors
from cyclebook.building.summaries import Summarised
from cyclebook.checks import asset_checks
from cyclebook.resources import StagesResource
from cyclebook.tables import FEATURES, RUN_SUMMARIES


def features_asset(days: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @daily_tables(days, [FEATURES, RUN_SUMMARIES], ["measurements", "files"], {"deltalake"})
    def features(context: dg.AssetExecutionContext, stages: StagesResource) -> Results:
        """Numbers from what was known before each run, with a summary of each series and run."""
        from cyclebook.checks.validator import GxValidator

        yield from write(context, "features", lambda days: stages.summarise(days, GxValidator()), _describe)
        errors = feature_errors(stages.store, stages.days_of_the_night(days_of(context)))
        yield from chosen(context, [asset_checks.warn_of("no_feature_errors", errors)])

    return features


def _describe(built: Summarised | None) -> dict[str, dict[str, object]]:
    day = built or Summarised()
    return {
        "features": {ROWS: day.series, "preview": preview(day.first_rows)},
        "run_summaries": {ROWS: day.summaries},
    }
