"""Reads logs straight from disk, with no store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC
from fnmatch import fnmatch
from pathlib import Path

import pyarrow as pa

from cyclebook.devices.catalogue import Catalogue, load_catalogue
from cyclebook.errors import LogError
from cyclebook.formats import Facts, archives
from cyclebook.formats.limits import TooLargeError
from cyclebook.formats.parsing import open_log
from cyclebook.reading import run_toml
from cyclebook.reading.attribution import attribute, surroundings_of
from cyclebook.reading.sidecars import USUAL_NAMES, combined_facts


@dataclass
class LogFile:
    name: str
    rows: pa.Table | None = None
    # For a file with no rows, the first says why.
    notes: list[str] = field(default_factory=list)


def read(path: str | os.PathLike[str], *, device: str | None = None) -> pa.Table:
    """Every record of a log, in file order and not yet validated, with the columns of `measurements`.

    An archive gives the records of each log in it. `device` names the device of a log that does not name
    its own. Raises `LogError` if the file is no log that cyclebook can read.
    """
    files = read_files(Path(path), device, load_catalogue())
    if tables := [file.rows for file in files if file.rows is not None]:
        return pa.concat_tables(tables)
    raise LogError(f"{files[0].name}: {files[0].notes[0]}")


def read_files(path: Path, device: str | None, catalogue: Catalogue) -> list[LogFile]:
    """The file, or each member of an archive. There is at least one."""
    try:
        folder = _Folder.on_disk(path.resolve().parent)
        if not archives.is_archive(path):
            return [_read_log(str(path), path, folder, device, catalogue)]
        found = list(_read_archive(path, folder, device, catalogue))
    except (OSError, LogError) as error:
        return [LogFile(str(path), notes=[getattr(error, "strerror", None) or str(error)])]
    return found or [LogFile(str(path), notes=["the archive holds no files"])]


@dataclass
class _Folder:
    """What a folder, on disk or in an archive, says about the logs in it."""

    name: str
    parent: "_Folder | None"
    said: run_toml.RunToml = field(default_factory=run_toml.RunToml)
    sidecars: dict[str, dict[str, Facts]] = field(default_factory=dict)

    @classmethod
    def on_disk(cls, path: Path, with_sidecars: bool = True) -> "_Folder":
        folder = cls(path.name, cls.on_disk(path.parent, False) if path.parent != path else None)
        for pattern in (run_toml.NAME, *(USUAL_NAMES if with_sidecars else ())):
            for file in filter(Path.is_file, path.glob(pattern)):
                folder.learn(str(file), file)
        return folder

    def learn(self, shown: str, content: Path) -> None:
        name = Path(shown).name
        if name == run_toml.NAME:
            try:
                self.said = run_toml.read_run_toml(content)
            except LogError as error:
                raise LogError(f"{shown}: {error}") from error
        elif any(fnmatch(name, pattern) for pattern in USUAL_NAMES):
            with open_log(content, name, {}) as log:
                if log.format and log.format.kind == "sidecar" and not list(log.batches()):
                    self.sidecars.setdefault(log.format.tool, {})[name] = log.source.facts

    def upwards(self) -> list["_Folder"]:
        return [self, *(self.parent.upwards() if self.parent else ())]


def _read_log(
    shown: str, content: Path, folder: _Folder, device: str | None, catalogue: Catalogue
) -> LogFile:
    name, folders = Path(shown).name, folder.upwards()
    said = run_toml.merge(one.said for one in reversed(folders))
    with open_log(content, name, said.table) as log:
        batches = list(log.batches())
    facts = log.source.facts
    if not batches or log.format is None:
        return LogFile(shown, notes=[log.problem or "it describes a run, and holds no timings", *facts.notes])
    sidecars = combined_facts(name, folder.sidecars.get(log.format.tool, {}))
    around = surroundings_of(
        log.format, facts, sidecars, said, device, [name, *(one.name for one in folders)], UTC
    )
    rows, conflicts = attribute(pa.concat_tables(batches), around, catalogue)
    return LogFile(shown, rows, [*filter(None, [log.problem]), *facts.notes, *conflicts])


def _read_archive(path: Path, outer: _Folder, device: str | None, catalogue: Catalogue) -> Iterator[LogFile]:
    folders = {Path(): _Folder(path.name, outer)}

    def folder_of(member: Path) -> _Folder:
        for parent in reversed(member.parents):
            folders.setdefault(parent, _Folder(parent.name, folders[parent.parent]))
        return folders[member.parent]

    # A `run.toml` or sidecar may follow the logs that it speaks for, so those are found first.
    for member in _members(path):
        if member.content:
            folder_of(Path(member.path)).learn(f"{path}/{member.path}", member.content)
    for member in _members(path):
        shown = path / member.path
        if member.problem:
            yield LogFile(str(shown), notes=[member.problem])
        if member.content and not member.is_archive and shown.name != run_toml.NAME:
            yield _read_log(str(shown), member.content, folder_of(Path(member.path)), device, catalogue)


def _members(path: Path) -> Iterator[archives.Member]:
    """The members, and then the archive itself if it is damaged."""
    try:
        yield from archives.members(path)
    except TooLargeError:
        raise
    except LogError as error:
        yield archives.Member("", None, None, str(error))
