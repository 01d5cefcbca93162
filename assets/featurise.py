"""Features: what models learn from, and a summary of each run."""

from collections.abc import Iterator

import dagster as dg

from cyclebook.assets.metadata import days_of, preview, schema_of
from cyclebook.building.summaries import Summarised
from cyclebook.checks import asset_checks
from cyclebook.errors import ContractError
from cyclebook.resources import ComputeResource, StoreResource
from cyclebook.tables import FEATURES


def features_asset(days: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        deps=["measurements"],
        partitions_def=days,
        backfill_policy=dg.BackfillPolicy.single_run(),
        kinds={"deltalake"},
        metadata=schema_of(FEATURES),
        check_specs=asset_checks.SPECS["features"],
        output_required=False,
    )
    def features(
        context: dg.AssetExecutionContext, store: StoreResource, compute: ComputeResource
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        """Numbers from what was known before each run, with a summary of each series and run."""
        from cyclebook.checks.validator import GxValidator

        with store.history(compute) as history:
            try:
                summarised = history.summarise(days_of(context), GxValidator())
            except ContractError as breach:
                yield asset_checks.table_contract(breach)
                raise
        for day in days_of(context):
            built = summarised.get(day, Summarised())
            metadata = {"dagster/partition_row_count": built.series, "preview": preview(built.first_rows)}
            context.add_asset_metadata(metadata, partition_key=str(day))
        yield dg.MaterializeResult(check_results=[asset_checks.table_contract()])

    return features
