"""A user's own table of parameters and times, in CSV, TSV, JSON lines or Parquet."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.formats.any_table.finding import (
    ANY_TABLE,
    first_header,
    holds_times,
    layout_for,
    places_in,
    spellings_in,
)
from cyclebook.formats.any_table.names import PER_SECOND, unit_named
from cyclebook.formats.any_table.parameters import objects_of
from cyclebook.formats.any_table.roles import Roles, TableSettings, assign_roles, read_mapping
from cyclebook.formats.interface import Format, Source
from cyclebook.formats.launches import kernel_columns
from cyclebook.formats.text.containers import read_table
from cyclebook.formats.text.delimited import Cells
from cyclebook.formats.text.delimited.numbers import marks_shown
from cyclebook.tables.declaration import NUMBER, TEXT

_EXTENSIONS = re.compile(r"(\.(csv|tsv|tab|txt|log|out|dat|json|jsonl|ndjson|parquet|pq))+$", re.IGNORECASE)
_DATE = re.compile(
    r"(?<!\d)20[1-9]\d([-_.]?)(0[1-9]|1[0-2])\1(0[1-9]|[12]\d|3[01])"
    r"([T_ -]?([01]\d|2[0-3])([-_:.]?[0-5]\d){1,2}Z?)?(?!\d)"
)
_SUCCEEDED = "^(ok|success(ful)?|succeeded|pass(ed)?|valid|correct|done|completed?|finished|true|yes)$"
_DEVICE_NUMBER = r"^(?i:cuda|gpu|hip|rocm)?[: ]?(?P<index>\d{0,2})$"
_CELLS_FOR_MARK = 1_000


def _parse(source: Source) -> Iterator[pa.Table]:
    settings = read_mapping(source.mapping)
    layout = layout_for(settings)
    if not first_header(source, layout) and (header := first_header(source, ANY_TABLE)):
        # This says what is wrong with the mapping.
        assign_roles(spellings_in(header), settings)
    for cells in read_table(source, layout):
        roles = assign_roles(spellings_in(cells.header), settings)
        cells = replace(cells, header=replace(cells.header, places=places_in(cells.header)))
        _note_roles(cells, roles)
        yield _without_totals(cells, _trials(cells, roles, settings, source.name))


def _trials(cells: Cells, roles: Roles, settings: TableSettings, file_name: str) -> pa.Table:
    # A parameter such as "16,8" must not decide whether the time 1.234 has decimals or thousands.
    measured = cells.only(roles.columns("time"), others=roles.columns("metrics"))
    shown = marks_shown(
        text
        for column in roles.columns("time")
        for text in cells.text(column).drop_null()[:_CELLS_FOR_MARK].to_pylist()
    )
    mark = cells.decimal_mark or (shown.pop() if len(shown) == 1 else None)
    names = pa.repeat(pa.scalar(settings.kernel_name or _kernel_in(file_name)), len(cells))
    for column in roles.columns("kernel"):
        cells.require(column)
        names = cells.text(column)
    return cells.records(
        {
            **kernel_columns(names),
            **_outcomes(_seconds(cells, measured, roles), _stated_failures(cells, roles)),
            **_devices(cells, roles),
            "workload": objects_of(cells, roles.columns("workload"), mark, roles.declared),
            "config": objects_of(cells, roles.columns("config"), mark, roles.declared),
            "metrics": measured.other_numbers(),
        }
    )


def _kernel_in(file_name: str) -> str:
    """A kernel name from a file's name, less its date, so that it is the same each night."""
    parts = _DATE.sub("/", _EXTENSIONS.sub("", file_name)).split("/")
    return "_".join(filter(None, (part.strip("-_. ") for part in parts))) or "table"


def _seconds(cells: Cells, measured: Cells, roles: Roles) -> np.ma.MaskedArray:
    """The times in seconds, by repeat and row."""
    repeats = []
    for column, unit in roles.units.items():
        times, per_second = measured.numbers(column), pa.scalar(PER_SECOND.get(unit or ""), NUMBER)
        for units in roles.columns("unit"):
            encoded = cells.text(units).dictionary_encode()
            known = [PER_SECOND.get(unit_named(text) or "") for text in encoded.dictionary.to_pylist()]
            in_row = pa.array(known, NUMBER).take(encoded.indices)
            cells.reject(pc.not_equal(in_row, per_second), f"the column {units} does not say {unit}")
            per_second = pc.coalesce(in_row, per_second)
            unknown = pc.and_(pc.is_valid(times), pc.is_null(per_second))
            cells.reject(unknown, f"the column {units} is not one of {', '.join(PER_SECOND)}")
        repeats.append(pc.divide(times, per_second).to_numpy(zero_copy_only=False))
    seconds = np.ma.masked_invalid(repeats)
    # A mean would hide a placeholder such as -1 from validation.
    is_mixed = ((seconds.min(axis=0) <= 0) & (seconds.max(axis=0) > 0)).filled(False)
    cells.reject(pa.array(is_mixed), "one of its repeats is not above zero")
    return seconds


def _stated_failures(cells: Cells, roles: Roles) -> pa.Array:
    for column in roles.columns("status"):
        texts = cells.text(column)
        # A status is an exit code, and `valid` a truth value.
        is_fine = pc.equal(texts, "0" if re.search("status|code|error", column) else "1")
        is_fine = pc.or_(is_fine, pc.match_substring_regex(texts, _SUCCEEDED, ignore_case=True))
        return pc.if_else(is_fine, None, pc.binary_join_element_wise(f"{column} is", texts, " "))
    return pa.nulls(len(cells), TEXT)


def _outcomes(seconds: np.ma.MaskedArray, stated: pa.Array) -> dict[str, pa.Array]:
    samples = seconds.count(axis=0)
    failure = pc.coalesce(stated, pc.if_else(samples == 0, "the row has no time", pa.scalar(None, TEXT)))
    failed = pc.is_valid(failure).to_numpy(zero_copy_only=False)
    columns = {
        "status": pc.if_else(failed, "failed", "ok"),
        "failure": failure,
        "duration_s": pa.array(seconds.mean(axis=0).filled(0), mask=failed),
        "samples": pa.array(samples, mask=failed),
    }
    if len(seconds) > 1:
        columns["min_s"] = pa.array(seconds.min(axis=0).filled(0), mask=failed)
        columns["max_s"] = pa.array(seconds.max(axis=0).filled(0), mask=failed)
    return columns


def _devices(cells: Cells, roles: Roles) -> dict[str, pa.Array]:
    """The device columns. `cuda:1` is an index, not a model's name."""
    for column in roles.columns("device"):
        texts = cells.text(column)
        index = pc.struct_field(pc.extract_regex(texts, _DEVICE_NUMBER), "index")
        return {
            "device": pc.if_else(pc.is_null(index), texts, None),
            "device_index": pc.if_else(pc.equal(index, ""), None, index),
        }
    return {}


def _without_totals(cells: Cells, trials: pa.Table) -> pa.Table:
    first = cells.columns[cells.header.read_places[0]]
    is_total = pc.or_(*(_says_total(texts) for texts in (first, trials["kernel"])))
    if not pc.any(is_total).as_py():
        return trials
    cells.facts.note("rows of totals were left out")
    return trials.filter(pc.invert(is_total))


def _says_total(texts: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(texts), pa.array(["total", "totals", "total:", "grand total", "subtotal"]))


def _note_roles(cells: Cells, roles: Roles) -> None:
    """Notes each role that was guessed from a column's name, since a name can mislead."""
    for role, words in (
        ("workload", "the workload"),
        ("metrics", "metrics"),
        ("ignore", "bookkeeping, left out"),
    ):
        if names := [cells.header.spelling(one) for one in roles.columns(role) if one not in roles.declared]:
            cells.facts.note(f"taken by their names for {words}: {', '.join(names)}")


FORMAT = Format(
    name="table",
    version=1,
    tool="table",
    kind="trials",
    description=(
        "Any table of parameters and times (CSV, TSV, JSON lines or Parquet) whose header, or `[table]` in "
        "`run.toml`, names the time and its unit: see [Any table](any-table.md)"
    ),
    made_by="your own benchmark script, or a spreadsheet",
    recognises=holds_times,
    parse=_parse,
    last_resort=True,
)
