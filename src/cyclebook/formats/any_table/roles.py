"""Gives each column of a table its role, from the `[table]` section of `run.toml` or else from its name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from cyclebook.errors import LogError
from cyclebook.formats.any_table.names import PER_SECOND, is_outcome, spelled_alike, time_in, unit_named

# A table has at most one column in each of these roles. The first name that it has is taken.
_SINGLE = {
    "kernel": ("kernel_name", "kernelname", "kernel", "op", "operator", "function", "benchmark", "name"),
    "device": ("device_name", "gpu_name", "gpu_model", "device", "gpu"),
    "status": ("status", "valid", "correct", "passed", "success"),
    "unit": ("time_unit", "unit", "units"),
}
_WORKLOAD = re.compile(
    "[bchkmnw]|batch(_?size)?|(problem_|input_|matrix_)?(size|shape)|dtype|precision|seq_?len|rows|cols|elements"
)
# These differ from row to row or night to night, and would make each measurement a series of its own.
_BOOKKEEPING = re.compile(
    r"#|index|idx|row|id|((run|trial|job|config)_?id)|run|trial|rep|repeat|repetition|iter|iterations?|samples"
    r"|date|datetime|timestamp|host|hostname|commit|build|notes?|comments?|remarks?|_index_level_\d+_"
)
_NAMES_SHOWN = 30

_Names = str | list[str]


class TableSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[table]` section of a `run.toml`."""

    time: _Names = []
    unit: str | None = None
    kernel: str | None = None
    kernel_name: str | None = None
    device: str | None = None
    status: str | None = None
    workload: _Names = []
    config: _Names = []
    metrics: _Names = []
    ignore: _Names = []

    def columns(self, role: str) -> list[str]:
        given = getattr(self, role) or []
        return [given] if isinstance(given, str) else given


_ROLES = ("time", "kernel", "device", "status", "workload", "config", "metrics", "ignore")


@dataclass
class Roles:
    # Column by column, under the names that `spelled_alike` gives.
    of: dict[str, str] = field(default_factory=dict)
    # The columns that `run.toml` names.
    declared: set[str] = field(default_factory=set)
    # For each time column. None where a column of units gives it.
    units: dict[str, str | None] = field(default_factory=dict)

    def columns(self, role: str) -> list[str]:
        return [column for column, given in self.of.items() if given == role]


def read_mapping(mapping: Mapping[str, Any]) -> TableSettings:
    try:
        settings = msgspec.convert(mapping, TableSettings)
    except msgspec.ValidationError as error:
        raise _wrong(f"{error}. Its keys are {', '.join(TableSettings.__struct_fields__)}") from error
    if settings.unit is not None and not unit_named(settings.unit):
        raise _wrong(f"the unit {settings.unit!r} is not one of {', '.join(PER_SECOND)}")
    if settings.kernel and settings.kernel_name:
        raise _wrong("give either kernel (a column) or kernel_name (a name for every row), not both")
    return settings


def assign_roles(spellings: Mapping[str, str], settings: TableSettings) -> Roles:
    """`spellings` has each column's name as the header writes it."""
    roles = _declared(spellings, settings)
    if not settings.time:
        free = {column: name for column, name in spellings.items() if column not in roles.of}
        roles.of |= dict.fromkeys(_time_columns(free), "time")
    for role, names in _SINGLE.items():
        if not roles.columns(role) and not (role == "kernel" and settings.kernel_name):
            found = [name for name in names if name in spellings and name not in roles.of]
            roles.of |= dict.fromkeys(found[:1], role)
    for column, name in spellings.items():
        roles.of.setdefault(column, _role_by_name(column, name))
    times = {column: spellings[column] for column in roles.columns("time")}
    roles.units = {column: _unit(name, settings) for column, name in times.items()}
    if None in roles.units.values() and not roles.columns("unit"):
        bare = list(times.values())
        raise LogError(f"the unit of {', '.join(bare)} is not given. {_lines_to_add(bare, with_unit=True)}")
    return roles


def column_called(name: str, spellings: Mapping[str, str]) -> str | None:
    exact = (column for column, spelling in spellings.items() if spelling == name)
    return next(exact, alike if (alike := spelled_alike([name])[0]) in spellings else None)


def _declared(spellings: Mapping[str, str], settings: TableSettings) -> Roles:
    roles = Roles()
    for role in _ROLES:
        for name in settings.columns(role):
            if column := column_called(name, spellings):
                if roles.of.setdefault(column, role) != role:
                    raise _wrong(f"the column {name!r} is under both {roles.of[column]} and {role}")
            elif role != "ignore":
                shown = ", ".join(list(spellings.values())[:_NAMES_SHOWN])
                raise _wrong(f"{role} names the column {name!r}, but the table has only {shown}")
    roles.declared = set(roles.of)
    return roles


def _time_columns(spellings: Mapping[str, str]) -> list[str]:
    """The one time of the kernel, or its repeats."""
    times = {column: time for column, name in spellings.items() if (time := time_in(name))}
    likely = {column: time for column, time in times.items() if time.may_be_the_kernels}
    # `time_ms` beside `time_us` is one time written twice, or two different times, but no repeat.
    if len({(time.stem, time.unit) for time in likely.values()}) == 1:
        return list(likely)
    if not times:
        raise LogError(f"no column is named as a time. {_lines_to_add(['COLUMN'], with_unit=True)}")
    first, time = next(iter((likely or times).items()))
    names = ", ".join(spellings[column] for column in likely or times)
    cause = f"it has several times ({names})" if likely else f"{names} may not be the time of one launch"
    raise LogError(f"{cause}. {_lines_to_add([spellings[first]], with_unit=not time.unit)}")


def _role_by_name(column: str, name: str) -> str:
    if _BOOKKEEPING.fullmatch(column):
        return "ignore"
    if is_outcome(name):
        return "metrics"
    return "workload" if _WORKLOAD.fullmatch(column.lower()) else "config"


def _unit(name: str, settings: TableSettings) -> str | None:
    time, stated = time_in(name), unit_named(settings.unit or "")
    if time and time.unit and stated not in (None, time.unit):
        raise _wrong(f"the unit is {settings.unit!r}, but the column {name!r} says {time.unit}")
    return stated or (time.unit if time else None)


def _lines_to_add(times: Sequence[str], *, with_unit: bool) -> str:
    value = msgspec.json.encode(times if len(times) > 1 else times[0]).decode()
    unit = f'\nunit = "..."  # one of {", ".join(PER_SECOND)}' if with_unit else ""
    return f"Name the kernel's time in a run.toml beside the file:\n[table]\ntime = {value}{unit}"


def _wrong(cause: str) -> LogError:
    return LogError(f"[table] in run.toml is wrong: {cause}")
