"""Getting a project's image models ready in the background, and looking at its images with them."""

import os
import threading
import time
from concurrent.futures import Future
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.request import urlopen

from active_learning.features import Packed
from active_learning.lanes import exact_content
from active_learning.vision.sources import ModelSource, find_model, is_installed
from backend.background import in_background
from backend.kinds.boxes import Boxing
from backend.learning.finding import image_kinds
from backend.learning.question import Question
from backend.means import Means
from backend.settings import ProjectSettings
from ls_bridge.config import LabellingConfig
from ls_bridge.errors import InputError
from ls_bridge.fetching import Fetcher, LinkError

if TYPE_CHECKING:
    from active_learning.vision.eyes import Eyes

MOST_BYTES = 50_000_000
FETCH_SECONDS = 60
_RETRY_SECONDS = 300
_NOT_INSTALLED = 'images need the extra "vision". Install it with `pip install ".[vision]"`, and restart'
_DOWNLOADING = "its model is being downloaded"
_looking = threading.Lock()  # one image at a time, in all projects: a decoded one can take hundreds of megabytes


class ImageModels:
    """One project's. Safe to share between threads."""

    def __init__(self, settings: ProjectSettings) -> None:
        self._settings = settings
        self._found: dict[str, Future[ModelSource]] = {}
        self._failure: str | None = None
        self._failed_at = 0.0

    def means(self, config: LabellingConfig, earlier: Means) -> Means:
        """Never waits. While a model is being looked for the `earlier` means hold, so a restart changes nothing."""
        if not (kinds := image_kinds(config)):
            return Means()
        if not is_installed():
            return Means(lack=_NOT_INSTALLED)
        if failure := self._recent_failure:
            return Means(lack=failure)
        encoder = self._find(self._settings.image_encoder) if kinds - {Boxing} else None
        detector = self._find(self._settings.detector) if Boxing in kinds else None
        if not all(future.done() for future in (encoder, detector) if future):
            return earlier if earlier.image_encoder or earlier.detector else Means(lack=_DOWNLOADING)
        try:
            return Means(
                image_encoder=encoder.result().key if encoder else "",
                detector=detector.result().key if detector else "",
                detector_classes=detector.result().classes if detector else (),
            )
        except InputError as error:
            return Means(lack=self._fail(error))

    def look(self, fetcher: Fetcher, address: str, question: Question) -> tuple[int, Packed]:
        """An image's content and item. Raises LinkError."""
        from active_learning.vision.pictures import open_picture

        body = _inline(address) if address.startswith("data:") else fetcher.fetch(address).body
        with _looking:
            eyes = self._eyes(question)
            try:
                return exact_content(body), eyes.describe([open_picture(body)])[0]
            except InputError as error:
                raise LinkError(str(error)) from error

    @property
    def _recent_failure(self) -> str | None:
        return self._failure if time.monotonic() - self._failed_at < _RETRY_SECONDS else None

    def _eyes(self, question: Question) -> "Eyes":
        boxing = {isinstance(kind, Boxing) for kind in question.kinds}
        try:
            if self._recent_failure:
                raise LinkError("waits for the image model")
            encoder = self._find(self._settings.image_encoder).result() if False in boxing else None
            detector = self._find(self._settings.detector).result() if True in boxing else None
            if {source.key for source in (encoder, detector) if source} != set(question.image_models):
                raise LinkError("waits for another image model")
            return _loaded(encoder, detector)
        except InputError as error:
            self._fail(error)
            raise LinkError("waits for the image model") from error

    def _find(self, name: str) -> Future[ModelSource]:
        if name not in self._found:
            self._found[name] = in_background(find_model, name)
        return self._found[name]

    def _fail(self, error: InputError) -> str:
        self._found, self._failed_at = {}, time.monotonic()
        self._failure = f"its model can't be used. {str(error).rstrip('.')}"
        return self._failure


@lru_cache(maxsize=4)
def _loaded(encoder: ModelSource | None, detector: ModelSource | None) -> "Eyes":
    from active_learning.vision.eyes import Eyes

    return Eyes(encoder, detector, max(1, (os.cpu_count() or 1) // 2))


def _inline(address: str) -> bytes:
    padding = "==" if address.partition(",")[0].endswith(";base64") else ""  # a browser does without
    try:
        with urlopen(address + padding) as image:
            body: bytes = image.read()
    except ValueError as error:
        raise LinkError("is not a valid data address") from error
    return body
