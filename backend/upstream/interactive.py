"""Passing on the requests of the editor's smart tools, which a person waits for while they draw."""

import threading
from typing import Any

from backend.upstream.client import Upstream, UpstreamError

_AT_ONCE = 4  # half of the web server's threads: the others must stay free for the next task and for Submit
_SECONDS = 30


class Interactive:
    def __init__(self) -> None:
        self._places = threading.BoundedSemaphore(_AT_ONCE)

    def predict(self, url: str, request: bytes) -> dict[str, Any]:
        """Raises UpstreamError."""
        if not self._places.acquire(blocking=False):
            raise UpstreamError("is busy")
        try:
            return Upstream(url, seconds=_SECONDS).post("predict", request)
        finally:
            self._places.release()
