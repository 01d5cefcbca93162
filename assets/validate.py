"""Validate: sound records become measurements, and the rest go to quarantine with a reason."""

from collections.abc import Iterator
from datetime import timedelta

import dagster as dg

from cyclebook.assets.metadata import counts, days_of, preview, schema_of
from cyclebook.building.measurements import Measured
from cyclebook.checks import asset_checks
from cyclebook.errors import ContractError
from cyclebook.planning.days import days_from
from cyclebook.resources import ComputeResource, StoreResource
from cyclebook.tables import FILES, MEASUREMENTS


def measurements_asset(days: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @dg.asset(
        deps=["parsed_records"],
        partitions_def=days,
        backfill_policy=dg.BackfillPolicy.single_run(),
        kinds={"deltalake", "greatexpectations"},
        metadata=schema_of(MEASUREMENTS),
        check_specs=asset_checks.SPECS["measurements"],
        output_required=False,
    )
    def measurements(
        context: dg.AssetExecutionContext, store: StoreResource, compute: ComputeResource
    ) -> Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]:
        """Validated timings. Rejects go to `quarantine`, and `files` accounts for every record."""
        from cyclebook.checks.validator import GxValidator

        window = days_of(context)
        with store.history(compute) as history:
            try:
                measured = history.measure(window, GxValidator())
            except ContractError as breach:
                yield asset_checks.table_contract(breach)
                raise
            lately = days_from(window[0] - timedelta(asset_checks.USUAL_SHARE_DAYS), window[-1])
            files = history.store.tables.read(FILES, lately)
        for day in window:
            context.add_asset_metadata(_metadata(measured.get(day, Measured())), partition_key=str(day))
        rejects = {day: one.rejects for day, one in measured.items()}
        yield dg.MaterializeResult(
            check_results=[
                asset_checks.table_contract(),
                asset_checks.record_rules(rejects),
                asset_checks.usual_reject_share(window, files, store.reject_share),
            ]
        )

    return measurements


def _metadata(day: Measured) -> dict[str, object]:
    return {
        "dagster/partition_row_count": day.measurements,
        "quarantined": day.rejects.total(),
        **counts("quarantined", day.rejects),
        "preview": preview(day.first_rows),
    }
