"""Another ML backend as the source of a project's items."""

from backend.learning.encoding import Encoding
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.upstream.asking import Asking
from backend.upstream.choosing import Chooser
from backend.upstream.client import Upstream
from backend.upstream.telling import Telling


class Relay:
    def __init__(self, mirror: Mirror, encoding: Encoding, settings: ProjectSettings, server: str) -> None:
        upstream = Upstream(settings.upstream, server)
        self._chooser = Chooser(mirror, encoding, settings)
        self._asking = Asking(mirror, encoding, upstream, self._chooser)
        self._telling = Telling(mirror, upstream)

    @property
    def problems(self) -> list[str]:
        return [*self._asking.problems, *filter(None, [self._telling.problem])]

    @property
    def has_changed(self) -> bool:
        return self._asking.has_changed

    @property
    def has_seen_all(self) -> bool:
        return self._chooser.has_seen_all

    def work(self, seconds: float, *, retrain: bool) -> bool:
        """Wait at most this long for suggestions, and tell whether work is left."""
        if retrain:
            self._telling.start_training()
        is_telling = self._telling.work(self._asking.version)
        if self._telling.has_trained:  # not before, since many backends train within the request
            self._chooser.renew_all()
        return self._asking.work(seconds) or is_telling

    def close(self) -> None:
        self._telling.close()
