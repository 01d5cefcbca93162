"""Gives a run the library's stages. It holds the store's lock and its workers from start to end."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import dagster as dg

from cyclebook.resources.analysis import AnalysisResource
from cyclebook.resources.compute import ComputeResource
from cyclebook.resources.run_records import merge_planned_checks, note_process
from cyclebook.resources.storage import StoreResource
from cyclebook.stages.stages import Stages

StagesResource = dg.ResourceParam[Stages]

_already_open: ContextVar[Stages | None] = ContextVar("stages", default=None)


@contextmanager
def open_stages(
    store: StoreResource, analysis: AnalysisResource, compute: ComputeResource
) -> Iterator[Stages]:
    """Runs that are made inside the block share these stages, and so the lock."""
    if stages := _already_open.get():
        yield stages
        return
    opened = store.open()
    with opened.locked(), compute.open() as workers:
        _already_open.set(stages := Stages(opened, analysis.open(), workers))
        try:
            yield stages
        finally:
            _already_open.set(None)


@dg.resource(required_resource_keys={"store", "analysis", "compute"}, description=__doc__)
def stages_resource(context: dg.InitResourceContext) -> Iterator[Stages]:
    if context.instance and context.run:
        note_process(context.instance, context.run)
        merge_planned_checks(context.instance, context.run)
    with open_stages(
        context.resources.store, context.resources.analysis, context.resources.compute
    ) as stages:
        yield stages
