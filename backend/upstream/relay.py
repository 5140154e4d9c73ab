"""Another ML backend as the source of a project's items."""

from backend.learning.learner import Learner
from backend.settings import ProjectSettings
from backend.store.mirror import Mirror
from backend.upstream.asking import Asking
from backend.upstream.client import Upstream
from backend.upstream.telling import Telling


class Relay:
    def __init__(self, mirror: Mirror, learner: Learner, settings: ProjectSettings, server: str) -> None:
        upstream = Upstream(settings.upstream)
        self._asking = Asking(mirror, learner, upstream, settings, server)
        self._telling = Telling(mirror, upstream)

    @property
    def problems(self) -> list[str]:
        return [*self._asking.problems, *filter(None, [self._telling.problem])]

    @property
    def has_changed(self) -> bool:
        return self._asking.has_changed

    def work(self, seconds: float, *, retrain: bool) -> bool:
        """Wait at most this long for suggestions, and tell whether work is left."""
        if retrain:
            self._telling.start_training()
            self._asking.renew_all()
        return self._asking.work(seconds) | self._telling.work(self._asking.version)
