"""Named bytes in a folder or under a bucket prefix. Every write is atomic."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cached_property
from mimetypes import guess_type
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast
from urllib.parse import unquote, urlsplit

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, from_url

from cyclebook.errors import StorageError

if TYPE_CHECKING:
    from obstore.store import ObjectStore, RetryConfig

_RETRIES: "RetryConfig" = {
    "max_retries": 6,
    "retry_timeout": timedelta(seconds=60),
    "backoff": {"init_backoff": timedelta(milliseconds=200), "max_backoff": timedelta(seconds=5), "base": 2},
}

Fetched = TypeVar("Fetched")


class Entry(NamedTuple):
    key: str
    size: int
    modified: datetime


def local_folder(location: str) -> Path | None:
    """The folder that a path or file URL names; None for an object store."""
    if "://" not in location:
        return Path(location).expanduser().resolve()
    url = urlsplit(location)
    if url.password or url.query:
        raise StorageError(
            f"a {url.scheme}:// location must hold no credentials: give them in the environment"
        )
    return Path(unquote(url.path)).resolve() if url.scheme == "file" else None


class Objects:
    def __init__(self, location: str, lock_key: str | None = None) -> None:
        # The lock that writes are being made under, if any.
        self.lock_key = lock_key
        # What only the lock's holder changes, by key or prefix, so that it is fetched once under each lock.
        self.remembered: dict[str, Any] = {}
        self.folder = local_folder(location)
        self.location = str(self.folder or location.rstrip("/"))

    def __reduce__(self) -> tuple[type["Objects"], tuple[str, str | None]]:
        # A worker opens its own client, with its own credentials.
        return type(self), (self.location, self.lock_key)

    @cached_property
    def _client(self) -> "ObjectStore":
        if self.folder:
            return LocalStore(self.folder, mkdir=True, automatic_cleanup=True)
        return from_url(self.location, retry_config=_RETRIES)

    def address(self, key: str) -> str:
        return f"{self.location}/{key}"

    def once(self, name: str, fetch: Callable[[str], Fetched]) -> Fetched:
        """Whoever changes the object or prefix `name` must update `remembered`."""
        if not self.lock_key:
            return fetch(name)
        if name not in self.remembered:
            self.remembered[name] = fetch(name)
        return cast(Fetched, self.remembered[name])

    def list(self, prefix: str = "") -> list[Entry]:
        with self.explained():
            found = self._client.list(prefix or None, chunk_size=1000).collect()
        return sorted(Entry(item["path"], item["size"], item["last_modified"]) for item in found)

    def folders(self, prefix: str) -> tuple[str, ...]:
        """The names of the folders directly under `prefix`, without listing what is in them."""
        with self.explained():
            found = self._client.list_with_delimiter(prefix)["common_prefixes"]
        return tuple(sorted(path.rpartition("/")[2] for path in found))

    def exists(self, key: str) -> bool:
        with self.explained(), suppress(FileNotFoundError):
            return bool(self._client.head(key))
        return False

    def get(self, key: str) -> bytes | None:
        with self.explained(), suppress(FileNotFoundError):
            return bytes(self._client.get(key).bytes())
        return None

    def download(self, key: str, target: Path) -> None:
        with self.explained(), target.open("wb") as stream:
            for block in self._client.get(key).stream():
                stream.write(block)

    @contextmanager
    def on_disk(self, key: str) -> Iterator[Path]:
        """A local file with the object's bytes, not to be written to."""
        if self.folder:
            yield self.folder / key
            return
        with TemporaryDirectory(prefix="cyclebook-") as scratch:
            self.download(key, Path(scratch, "object"))
            yield Path(scratch, "object")

    def put(self, key: str, content: bytes | Path) -> None:
        # Without its type, a browser would download a page from a bucket and not show it.
        content_type = None if self.folder else guess_type(key)[0]
        options: dict[str, Any] = {"attributes": {"Content-Type": content_type}} if content_type else {}
        with self.explained():
            self._client.put(key, content, **options)

    def create(self, key: str, content: bytes) -> bool:
        """Writes only if there is no such object, and says whether it did."""
        with self.explained(), suppress(AlreadyExistsError):
            return bool(self._client.put(key, content, mode="create"))
        return False

    def delete(self, *keys: str) -> None:
        # A bucket takes many in one request. On disk, a file that is already gone would stop the rest.
        for some in keys if self.folder else filter(None, [keys]):
            with self.explained(), suppress(FileNotFoundError):
                self._client.delete(some)

    @contextmanager
    def explained(self, *also: type[Exception]) -> Iterator[None]:
        """Turns a storage client's page of detail into one line."""
        faults: tuple[type[Exception], ...] = (BaseError, OSError, *also)
        try:
            yield
        except faults as error:
            raise StorageError(f"cannot use {self.location}: {_cause(str(error))}") from error


def _cause(message: str) -> str:
    # A server's reply can echo the access key, so only its error code is passed on.
    if code := re.search(r"<Code>(\w+)</Code>", message):
        return f"the server answered {code[1]}"
    if "error sending request" in message or "Connection refused" in message:
        return "the server cannot be reached"
    return message.strip().partition("\n")[0]
