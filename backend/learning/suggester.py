"""The part of a round that needs a model: fetch, encode, learn, and feed the queue."""

from backend.learning.learner import Learner
from backend.learning.links import Links
from backend.learning.question import Question
from backend.queue.feeder import Feeder
from backend.queue.team import Team
from backend.store.mirror import Mirror
from backend.store.models import Model
from backend.weak.tutors import Tutors
from backend.workplace import Workplace
from ls_bridge.fetching import Fetcher

_ENCODING_SECONDS = 1.5
_HURRIED_ENCODING_SECONDS = 0.3
_FIRST_WAIT_SECONDS = 0.5  # for linked texts and for rules, so that the first suggestions have them


class Suggester:
    """Each round calls `learn`, feeds the queue with that model, and then calls `catch_up`."""

    def __init__(self, place: Workplace, mirror: Mirror, question: Question) -> None:
        client, settings = place.client, place.settings.of_project(mirror.project.id)
        self._tutors = Tutors(mirror, question, place.settings, settings)
        self._learner = Learner(mirror, question, settings, place.encoder, place.source.key, self._tutors)
        fetcher = Fetcher(client.url, client.login, mirror.project.id, place.settings.allowed_hosts)
        self._links = Links(mirror, question, fetcher) if question.has_links else None
        self._is_first = True
        self._has_backlog = self._is_voting = False
        self.feeder = Feeder(client, mirror, self._learner, settings)
        self.is_complete = False
        """Whether every task has been read and encoded."""

    @property
    def problems(self) -> list[str]:
        return [*self._tutors.problems, *filter(None, [self._links.problem if self._links else None])]

    def learn(self, *, is_synced: bool, retrain: bool) -> Model:
        learner, links, edition = self._learner, self._links, self._tutors.edition
        patience = _FIRST_WAIT_SECONDS if self._is_first else 0
        is_fetching = links is not None and links.work(patience, is_encoded=learner.is_encoded)
        # A new head must not wait for the backlog, so most encoding comes last.
        self._has_backlog = learner.encode_some(_ENCODING_SECONDS if self._is_first else 0)
        is_read = is_synced and not is_fetching
        self._is_voting = self._tutors.work(learner.pool, is_whole=is_read, seconds=patience)
        self._is_first, self.is_complete = False, is_read and not self._has_backlog
        model = learner.current_model(retrain=retrain)
        if retrain or self._tutors.edition != edition or (links and links.has_mended):
            self.feeder.refresh_soon()
        return model

    def catch_up(self, team: Team) -> bool:
        """Encode more of the backlog, and tell whether work is left."""
        if self._has_backlog:
            self._learner.encode_some(_HURRIED_ENCODING_SECONDS if team.burst > 1 else _ENCODING_SECONDS)
        return self._is_voting or not self.is_complete

    def close(self) -> None:
        self._tutors.close()
        if self._links:
            self._links.close()
