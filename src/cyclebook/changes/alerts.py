"""Messages to a Slack-compatible webhook. Each waits in the store until it has been delivered."""

import html
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Self
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec

from cyclebook.changes import wording
from cyclebook.changes.events import Row
from cyclebook.errors import StorageError
from cyclebook.settings import Settings
from cyclebook.store import Store

_OUTBOX = "triage/outbox"
_SENT = "triage/sent"
_TIMEOUT_S = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Webhook:
    # The URL is a credential, so it is in no message.
    url: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.webhook_url.get_secret_value() if settings.webhook_url else None)

    def tell(self, text: str) -> bool:
        """Sends a message at once, and says whether the webhook took it."""
        return bool(self.url) and self._post(text)

    def announce(self, store: Store, events: list[Row], report_link: str) -> None:
        for event in events:
            lines = [
                f"{event['device']}: {wording.what_happened(event)}",
                ", ".join(filter(None, [f"Since {wording.since(event)}", wording.cost(event)])),
                event["also_changed"] and f"Also changed: {event['also_changed']}",
                f"If it is expected: cyclebook accept {event['event_id']} --note WHY",
                report_link,
            ]
            self._queue(store, event["event_id"], "\n".join(filter(None, lines)))

    def announce_failure(self, store_location: str, run_id: str, cause: str) -> None:
        text = f"A cyclebook run failed ({run_id}): {cause[:500]}"
        # Straight out if it can be, since the store may be what is broken.
        if self.url and not self._post(text):
            with suppress(StorageError):
                self._queue(Store(store_location), f"failure-{run_id}", text)

    def deliver(self, store: Store) -> int:
        """Sends what is waiting, and says how much still is."""
        if not self.url or not store.objects.list(_OUTBOX):
            return 0
        with store.locked():
            waiting = sorted(store.objects.list(_OUTBOX), key=lambda entry: entry.modified)
            for done, entry in enumerate(waiting):
                receipt = entry.key.replace(_OUTBOX, _SENT)
                if not store.objects.exists(receipt):
                    if not self._post((store.objects.get(entry.key) or b"").decode()):
                        return len(waiting) - done
                    store.objects.put(receipt, b"")
                store.objects.delete(entry.key)
        return 0

    def _queue(self, store: Store, name: str, text: str) -> None:
        if self.url and not store.objects.exists(f"{_SENT}/{name}"):
            store.objects.create(f"{_OUTBOX}/{name}", text.encode())

    def _post(self, text: str) -> bool:
        # Text from logs must not become a link, formatting or a mention.
        inert = html.escape(text, quote=False).replace("@", "@\u200b")
        body = msgspec.json.encode({"text": inert, "mrkdwn": False, "unfurl_links": False})
        try:
            with urlopen(
                Request(str(self.url), body, {"Content-Type": "application/json"}), timeout=_TIMEOUT_S
            ):
                return True
        except (OSError, HTTPException, ValueError) as error:
            cause = f"it answered {error.code}" if isinstance(error, HTTPError) else "it cannot be reached"
            log.warning("The webhook did not take an alert: %s. The next run tries again.", cause)
            return False
