"""Zip and tar archives, which are treated as folders. A member's name never decides where it is written."""

import errno
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cyclebook.errors import LogError
from cyclebook.formats.limits import Allowance, TooLargeError

MOST_MEMBERS = 100_000
MOST_NESTED_ARCHIVES = 3

_ZIP_MAGIC = b"PK\x03\x04"
# RuntimeError is how zipfile asks for a password, or declines a compression method.
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    ValueError,
    RuntimeError,
)


class Member(NamedTuple):
    """A file in an archive. `content` is a scratch file that lasts until the next member is asked for."""

    path: str
    modified: datetime | None
    content: Path | None
    problem: str | None = None
    is_archive: bool = False


class _Entry(NamedTuple):
    name: str
    size: int
    modified: datetime | None
    # None for a link or a device.
    open: Callable[[], Any] | None


def is_archive(path: Path) -> bool:
    try:
        if _is_zip(path):
            with zipfile.ZipFile(path) as archive:
                return "[Content_Types].xml" not in archive.namelist()  # An office document
        with tarfile.open(path) as tar:
            return tar.next() is not None
    except (*_DAMAGE, OSError):
        return _is_zip(path)


def _is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == _ZIP_MAGIC


def members(path: Path, zone: tzinfo = UTC) -> Iterator[Member]:
    """Each file in order, those of nested archives too. Raises `LogError` where it cannot go on."""
    for count, member in enumerate(_members(path, zone, Allowance(path.stat().st_size), depth=1), start=1):
        if count > MOST_MEMBERS:
            raise TooLargeError(f"it has more than the limit of {MOST_MEMBERS:,} members")
        yield member


def _members(path: Path, zone: tzinfo, allowance: Allowance, depth: int) -> Iterator[Member]:
    names = Counter[str]()
    with TemporaryDirectory(prefix="cyclebook-") as scratch:
        content = Path(scratch, "member")
        for entry in _entries(path, zone):
            name = _inside(entry.name)
            names[name] += 1
            name += f" ({names[name]})" if names[name] > 1 else ""
            problem = _extract(entry, content, allowance)
            nested = not problem and is_archive(content)
            if nested and depth == MOST_NESTED_ARCHIVES:
                problem = f"archives are nested deeper than the limit of {MOST_NESTED_ARCHIVES}"
            elif nested:
                try:
                    for inner in _members(content, zone, allowance, depth + 1):
                        yield inner._replace(path=f"{name}/{inner.path}")
                except TooLargeError:
                    raise
                except LogError as error:
                    problem = str(error)
            has_content = entry.open and content.stat().st_size
            yield Member(
                name, entry.modified, content if has_content or not problem else None, problem, nested
            )


def _extract(entry: _Entry, target: Path, allowance: Allowance) -> str | None:
    """Writes as much of a member as can be trusted, and says what stopped it."""
    allowance.expect(entry.size)
    with target.open("wb") as copy:
        if entry.open is None:
            return "it is a link or a device, not a file"
        try:
            with entry.open() as source:
                allowance.copy(source, copy)
        except (EOFError, tarfile.ReadError):
            return "the archive is cut off inside it"
        except (*_DAMAGE, OSError) as error:
            _raise_if_from_the_system(error)
            copy.truncate(0)
            return f"it cannot be unpacked ({error})"
    return None


def _entries(path: Path, zone: tzinfo) -> Iterator[_Entry]:
    try:
        yield from _zip_entries(path, zone) if _is_zip(path) else _tar_entries(path)
    except (*_DAMAGE, OSError) as error:
        _raise_if_from_the_system(error)
        raise LogError(f"the archive is cut off or corrupt ({error})") from error


def _raise_if_from_the_system(error: Exception) -> None:
    """A full disk is not the archive's fault. gzip and bz2 raise OSError too, but with no number."""
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        raise error


def _zip_entries(path: Path, zone: tzinfo) -> Iterator[_Entry]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if not info.filename.endswith(("/", "\\")):
                opener = None if stat.S_ISLNK(info.external_attr >> 16) else partial(archive.open, info)
                yield _Entry(info.filename, info.file_size, _time(datetime, *info.date_time, 0, zone), opener)


def _tar_entries(path: Path) -> Iterator[_Entry]:
    with tarfile.open(path, errors="backslashreplace") as archive:
        for info in archive:
            if not info.isdir():
                opener = partial(archive.extractfile, info) if info.isfile() else None
                yield _Entry(info.name, info.size, _time(datetime.fromtimestamp, info.mtime, UTC), opener)
        # tarfile takes a cut-off header for the end, and leaves a gzip checksum unread.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.RECORDSIZE * 100)[: tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end marker")


def _time(make: Callable[..., datetime], *parts: object) -> datetime | None:
    try:
        return make(*parts)
    except (ValueError, OverflowError, OSError):
        return None


def _inside(name: str) -> str:
    """A relative path that cannot pass for one outside the archive."""
    parts = [part for part in name.replace("\\", "/").replace("\0", "").split("/") if part not in ("", ".")]
    return "/".join("_" if part == ".." else part for part in parts) or "_"
