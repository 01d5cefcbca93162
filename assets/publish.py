"""Publish: the report, and the Data Docs that go with it."""

import dagster as dg

from cyclebook.assets.collect import EVERY_NIGHT
from cyclebook.building import validation_results
from cyclebook.resources import ComputeResource, StoreResource


@dg.asset(deps=["measurements"], kinds={"greatexpectations"})
def data_docs(store: StoreResource, compute: ComputeResource) -> dg.MaterializeResult:
    """Great Expectations' own pages: every suite, and the latest validation results."""
    from cyclebook.checks.data_docs import build_data_docs

    with store.history(compute) as history, history.building("data_docs"):
        results = validation_results.latest_results(history.store)
        with validation_results.new_site(history.store) as folder:
            build_data_docs(results, folder)
    return dg.MaterializeResult(metadata={"validation_results": len(results)})


@dg.asset(deps=["changes", "cost_models", "data_docs"], freshness_policy=EVERY_NIGHT)
def report(store: StoreResource, compute: ComputeResource) -> dg.MaterializeResult:
    """One HTML page that opens offline, with a JSON summary and the Data Docs beside it."""
    from cyclebook.report import publish

    with (
        store.history(compute) as history,
        history.building("report"),
        validation_results.stored_site(history.store) as site,
    ):
        published = publish(history.store, history.today(), site, history.catalogue, history.smallest_effect)
    return dg.MaterializeResult(
        metadata={
            "link": dg.MetadataValue.url(store.report_link()),
            "path": dg.MetadataValue.path(published.address),
            "summary": dg.MetadataValue.json(published.summary),
        }
    )
