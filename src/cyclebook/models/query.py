"""Predicts times for a kernel and some typed parameters, with a store's models."""

from dataclasses import dataclass

import pyarrow as pa

from cyclebook.errors import CyclebookError
from cyclebook.formats.kernel_names import family_of
from cyclebook.models import registry
from cyclebook.models.candidates import Completer, Row, as_table
from cyclebook.models.model import Scope
from cyclebook.store import Store
from cyclebook.tables import FEATURES, KNOWN_BEFORE_A_RUN

_MEASURED = f"""
select {", ".join(KNOWN_BEFORE_A_RUN)} from features
where device = $device and tool = $tool and ($family is null or family = $family)
group by all order by bool_or(kernel = $kernel) desc, max(day) desc, min(series_id) limit 20000
"""


@dataclass
class Answer:
    predictions: pa.Table
    # For each candidate, the values that it took from the nearest measured series.
    borrowed: list[Row]
    scope: Scope


def ask(store: Store, kernel: str, candidates: list[Row], device: str | None, tool: str | None) -> Answer:
    with store.connect(tables=(FEATURES,)) as connection:
        query = (
            "select device, tool, family, bool_or(kernel = $kernel) from features group by all order by all"
        )
        listed = connection.execute(query, {"kernel": kernel}).fetchall()
        modelled = {(entry.scope.device, entry.scope.tool) for entry in registry.entries(store) if entry.key}
        scopes = {
            Scope(*row[:3]): row[3] or row[2] in (kernel, family_of(kernel))
            for row in listed
            if row[:2] in modelled
        }
        scope = _choose(scopes, kernel, device, tool)
        arguments = {"device": scope.device, "tool": scope.tool, "family": scope.family, "kernel": kernel}
        measured = connection.sql(_MEASURED, params=arguments).to_arrow_table().to_pylist()
    if scope.fallback or kernel != scope.family:
        # A full name was given. Its own series are the best to borrow from, if it has any.
        named = {"kernel": kernel, "family": scope.family or family_of(kernel)}
        measured = [row for row in measured if row["kernel"] == kernel] or [row | named for row in measured]
    completer = Completer(measured)
    rows, borrowed = zip(*map(completer.complete, candidates), strict=True)
    model = registry.load(
        store, lambda one: one[:2] == scope[:2] and (one.fallback or one.family == scope.family)
    )
    return Answer(model.predict(as_table(rows, KNOWN_BEFORE_A_RUN)), list(borrowed), scope)


def _choose(has_kernel: dict[Scope, bool], kernel: str, device: str | None, tool: str | None) -> Scope:
    def listing(scopes: list[Scope]) -> str:
        return ", ".join(dict.fromkeys(f"{scope.device} ({scope.tool})" for scope in scopes)) or "none yet"

    allowed = [scope for scope in has_kernel if device in (None, scope.device) and tool in (None, scope.tool)]
    if not allowed:
        asked = " with ".join(filter(None, (device, tool))) or "any device"
        raise CyclebookError(f"no model for {asked}. Devices with models: {listing(list(has_kernel))}")
    known = [scope for scope in allowed if has_kernel[scope]]
    choices = known or list(
        dict.fromkeys(Scope(scope.device, scope.tool, fallback=True) for scope in allowed)
    )
    if len(choices) > 1:
        situation = "has models on" if known else "was never measured, and could be guessed for"
        raise CyclebookError(f"{kernel} {situation} {listing(choices)}: choose with --device and --tool")
    return choices[0]
