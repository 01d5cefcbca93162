"""Adds to a log's rows what the files and settings around it know: device, build, tags and environment."""

from datetime import datetime, tzinfo

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from cyclebook.devices.catalogue import Catalogue
from cyclebook.devices.naming import Clues, name_device
from cyclebook.formats import Facts, Format
from cyclebook.reading.run_toml import RunToml
from cyclebook.tables.columns import distinct, repeated, spread, with_columns
from cyclebook.tables.declaration import INSTANT, TEXT, TEXT_MAP


class Surroundings(msgspec.Struct, frozen=True):
    clues: Clues
    build: str | None
    tags: dict[str, str]
    environment: dict[str, str]
    started: datetime | None
    ceilings: dict[str, float]


def surroundings_of(
    log_format: Format,
    own: Facts,
    sidecars: Facts,
    said: RunToml,
    flag: str | None,
    names: list[str],
    zone: tzinfo,
) -> Surroundings:
    """`names` are the file's own, and then its folders', outwards."""
    name, *folders = names
    clues = Clues(flag, said.device, sidecars.devices, folders, own.title, log_format.unnamed_device, name)
    started = own.started or sidecars.started
    started = started and started.replace(tzinfo=started.tzinfo or zone)
    return Surroundings(
        clues, said.build, said.tags, sidecars.environment | own.environment, started, sidecars.ceilings
    )


def attribute(rows: pa.Table, around: Surroundings, catalogue: Catalogue) -> tuple[pa.Table, list[str]]:
    """The completed rows, and any conflicts over their device."""
    keys, codes = distinct(rows, ["device", "device_source", "device_index"])
    names = [
        name_device(
            key["device"], key["device_source"] == "target", key["device_index"], around.clues, catalogue
        )
        for key in keys
    ]

    def everywhere(pairs: dict[str, str]) -> pa.ChunkedArray:
        return repeated(pa.scalar(sorted(pairs.items()), TEXT_MAP), len(rows))

    completed = {
        "device": spread([naming.device for naming in names], TEXT, codes),
        "device_source": spread([naming.source for naming in names], TEXT, codes),
        "build": repeated(pa.scalar(around.build), len(rows)) if around.build else rows["build"],
        "measured_at": pc.coalesce(rows["measured_at"], pa.scalar(around.started, INSTANT)),
        "tags": everywhere(around.tags),
        "environment": everywhere(around.environment),
    }
    return with_columns(rows, completed), [conflict for naming in names for conflict in naming.conflicts]
