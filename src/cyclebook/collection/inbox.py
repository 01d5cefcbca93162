"""The inbox: a folder or bucket prefix that is only ever read."""

import os
import shutil
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from obstore.exceptions import PermissionDeniedError

from cyclebook.errors import StorageError
from cyclebook.store.objects import Objects, local_folder


class InboxFile(NamedTuple):
    path: str
    size: int
    modified: datetime
    # Changes whenever the content may have.
    stamp: str
    problem: str | None = None


class Inbox(Protocol):
    location: str

    def walk(self, excluding: str) -> Iterator[InboxFile]:
        """Every file, except those under the location `excluding`."""

    def fetch(self, found: InboxFile, target: Path) -> str | None:
        """Copies a file, or says why it cannot be had."""


def open_inbox(location: str) -> Inbox:
    folder = local_folder(location)
    if folder is None:
        return _BucketInbox(Objects(location))
    if not folder.is_dir():
        raise StorageError(f"the inbox {folder} {'is not a folder' if folder.exists() else 'does not exist'}")
    return _FolderInbox(folder)


class _BucketInbox:
    def __init__(self, objects: Objects) -> None:
        self._objects, self.location = objects, objects.location

    def walk(self, excluding: str) -> Iterator[InboxFile]:
        for key, size, modified in self._objects.list():
            if not self._objects.address(key).startswith(f"{excluding}/"):
                yield InboxFile(key, size, modified, f"{size}:{modified.timestamp()}")

    def fetch(self, found: InboxFile, target: Path) -> str | None:
        try:
            self._objects.download(found.path, target)
        except StorageError as error:
            if isinstance(error.__cause__, FileNotFoundError | PermissionDeniedError):
                return str(error)
            raise
        return None


class _FolderInbox:
    """Walked with `os`, since one unreadable folder or odd name must not stop the listing."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.location = folder, str(folder)
        self._on_disk: dict[str, Path] = {}

    def walk(self, excluding: str) -> Iterator[InboxFile]:
        unlistable: list[OSError] = []
        for parent, folders, files in os.walk(self._folder, onerror=unlistable.append):
            folders[:] = sorted(name for name in folders if str(Path(parent, name)) != excluding)
            links = [name for name in folders if Path(parent, name).is_symlink()]
            yield from (self._describe(Path(parent, name)) for name in sorted(files + links))
        for error in unlistable:
            if Path(error.filename) == self._folder:
                raise StorageError(f"cannot read the inbox {self._folder}: {error.strerror}")
            yield self._describe(Path(error.filename))._replace(problem=f"cannot list it: {error.strerror}")

    def _describe(self, path: Path) -> InboxFile:
        name = os.fsencode(path.relative_to(self._folder).as_posix()).decode(errors="backslashreplace")
        self._on_disk[name] = path
        try:
            status = path.stat()
        except OSError as error:
            return InboxFile(name, 0, datetime.now(UTC), "", f"cannot read it: {error.strerror}")
        found = InboxFile(name, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC), _stamp(status))
        if stat.S_ISDIR(status.st_mode):
            return found._replace(problem="it links to a folder, and such links are not followed")
        return found if stat.S_ISREG(status.st_mode) else found._replace(problem="it is no regular file")

    def fetch(self, found: InboxFile, target: Path) -> str | None:
        path = self._on_disk[found.path]
        try:
            source = path.open("rb")
        except OSError as error:
            return f"cannot read it: {error.strerror}"
        with source, target.open("w+b") as copy:
            before = _stamp(os.fstat(source.fileno()))
            shutil.copyfileobj(source, copy)
            if _stamp(os.fstat(source.fileno())) == before:
                return None
            # A log that is being appended to gives a valid snapshot. One that was rewritten gives a mixture.
            source.seek(0)
            copy.seek(0)
            while block := copy.read(1 << 20):
                if source.read(len(block)) != block:
                    return "it was rewritten while being copied, and is left for the next run"
        return None


def _stamp(status: os.stat_result) -> str:
    # ctime shows a rewrite that kept the size and put the modification time back.
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
