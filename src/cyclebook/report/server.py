"""Serves a store's `reports/` over HTTP, since the Dagster UI cannot link to a file or a bucket."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from threading import Thread
from urllib.parse import unquote, urlsplit

from cyclebook.errors import CyclebookError
from cyclebook.store import Store

# No part begins with a dot, so none leads out of `reports/`.
_PATH = re.compile(r"(/[\w-][\w .-]*)+")


@contextmanager
def serving_reports(open_store: Callable[[], Store], host: str, port: int) -> Iterator[int]:
    """Gives the port, which is any free one if `port` is taken."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = unquote(urlsplit(self.path).path)
            if path == "/":
                return self._answer(HTTPStatus.FOUND, b"", {"Location": "/latest/index.html"})
            try:
                content = open_store().objects.get(f"reports{path}") if _PATH.fullmatch(path) else None
            except CyclebookError as error:
                return self.send_error(HTTPStatus.SERVICE_UNAVAILABLE, explain=str(error))
            if content is None:
                return self.send_error(HTTPStatus.NOT_FOUND, explain="No such report has been published yet")
            kind = guess_type(path)[0] or "application/octet-stream"
            return self._answer(HTTPStatus.OK, content, {"Content-Type": kind, "Cache-Control": "no-cache"})

        def _answer(self, status: HTTPStatus, content: bytes, headers: dict[str, str]) -> None:
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((host, port), Handler)
    except (OSError, OverflowError):
        server = ThreadingHTTPServer((host, 0), Handler)
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
