"""The inbox and the store. Each is a path or an object-store URL, and no asset knows which."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zoneinfo import ZoneInfo

import dagster as dg
from pydantic import Field

from cyclebook.collection.inbox import Inbox, open_inbox
from cyclebook.devices.catalogue import load_catalogue
from cyclebook.errors import SettingsError
from cyclebook.resources.compute import ComputeResource
from cyclebook.stages.stages import History
from cyclebook.store import Store


class InboxResource(dg.ConfigurableResource["InboxResource"]):
    """The folder or bucket prefix that the farm writes to. It is only read."""

    location: str | None = Field(default=None, description="A path, or a URL such as s3://bucket/prefix.")

    def open(self) -> Inbox:
        if self.location is None:
            raise SettingsError(
                "no inbox is set: give one as `inbox` in cyclebook.toml, or as CYCLEBOOK_INBOX"
            )
        return open_inbox(self.location)


class StoreResource(dg.ConfigurableResource["StoreResource"]):
    """The folder or bucket prefix that cyclebook owns, and the settings that its tables depend on."""

    location: str = Field(description="A path, or a URL such as s3://bucket/prefix.")
    time_zone: str = Field(default="UTC", description="The zone in which days begin.")
    devices: str | None = Field(default=None, description="A TOML file of devices to add to the catalogue.")
    report_url: str | None = Field(default=None, description="Where reports/ is served, for links.")
    smallest_effect: float = Field(default=0.02, description="The least change in speed that counts.")
    parse_timeout_s: float = Field(default=900, description="How long a parser may take for each 100 MB.")
    reject_share: float = Field(default=0.02, description="The least share of rejects that can be unusual.")

    def open(self) -> Store:
        return Store(self.location, create=True)

    @contextmanager
    def history(self, compute: ComputeResource) -> Iterator[History]:
        catalogue = load_catalogue(Path(self.devices) if self.devices else None)
        with compute.open() as workers:
            yield History(
                self.open(),
                ZoneInfo(self.time_zone),
                catalogue,
                workers,
                self.smallest_effect,
                self.parse_timeout_s,
            )

    def report_link(self) -> str:
        if self.report_url:
            return f"{self.report_url.rstrip('/')}/latest/index.html"
        objects, key = self.open().objects, "reports/latest/index.html"
        return (objects.folder / key).as_uri() if objects.folder else objects.address(key)
